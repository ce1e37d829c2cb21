(func_literal) @scope.lambda
[
  (block) (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement)
  (expression_case) (type_case) (communication_case) (default_case)
] @scope.block

(call_expression
  function: (identifier) @_f
  arguments: (argument_list . (_) @of)
  (#any-of? @_f "new" "make")) @is.instance
(call_expression function: (_) @of) @is.call @call
; The grammar cannot tell `f[T](x)` from a conversion.
(type_conversion_expression type: (generic_type type: (_) @of)) @is.call @call
(selector_expression operand: (_) @of field: (_) @word) @is.member
(qualified_type package: (_) @of name: (_) @word) @is.member
(index_expression operand: (_) @of) @is.index
(composite_literal type: (_) @of) @is.instance
(type_assertion_expression type: (_) @of) @is.instance
(type_conversion_expression type: (_) @of) @is.instance
(slice_type element: (_) @of) @is.array
(array_type element: (_) @of) @is.array
(map_type value: (_) @of) @is.array
(generic_type type: (_) @of type_arguments: (_) @arguments) @is.index
(unary_expression operator: ["&" "*"] operand: (_) @of) @is.either
(slice_expression operand: (_) @of) @is.either
(parameter_declaration type: (_) @of) @is.either
[(pointer_type) (type_elem) (parenthesized_expression) (parenthesized_type)] @is.union
[(expression_list) (parameter_list)] @is.tuple

(import_spec name: (package_identifier) @name path: (_) @import)
(import_spec name: (dot) path: (_) @wildcard)
(import_spec !name path: (_) @name @import)

(parameter_declaration name: (_) @name type: (_) @type)
(variadic_parameter_declaration name: (_) @name)
(type_parameter_declaration name: (_) @name)
(var_spec name: (identifier) @name type: (_) @type)
(var_spec . name: (identifier) @name . value: (_) @value)
(var_spec name: (identifier) @name)
(const_spec name: (identifier) @name type: (_) @type)
(const_spec name: (identifier) @name)
(short_var_declaration left: (_) @name right: (_) @value)
(range_clause left: (expression_list (_) . (_) @name) right: (_) @value (#set! form "index"))
(range_clause left: (expression_list . (_) @name))
(receive_statement left: (_) @name)
(type_switch_statement alias: (_) @name value: (_) @_value)
(type_spec type: (struct_type (field_declaration_list [
  (field_declaration name: (_) @name type: (_) @type)
  (field_declaration !name type: (type_identifier) @name @type @base)
  (field_declaration !name type: (qualified_type name: (_) @name) @type @base)
  (field_declaration !name type: (generic_type type: (type_identifier) @name) @type @base)
])))

(type_spec type: (interface_type (type_elem . (_) @base .)))
(type_spec type: [(slice_type) (array_type) (map_type)] @base)
(type_alias type: (_) @base)
(function_declaration result: (_) @result)
(method_declaration result: (_) @result)
(method_elem result: (_) @result)
(func_literal result: (_) @result)
