[(function_type) (constructor_type) (call_signature) (construct_signature)] @scope.lambda

(nested_type_identifier module: (_) @of name: (_) @word) @is.member
(generic_type name: (_) @of type_arguments: (_) @arguments) @is.index
(array_type (_) @of) @is.array
(as_expression (_) . [(type_identifier) (nested_type_identifier) (generic_type) (predefined_type)] @of .) @is.instance
[
  (type_annotation) (union_type) (intersection_type) (parenthesized_type) (readonly_type)
  (non_null_expression)
] @is.union
(literal_type) @is.either
(this_type) @is.class
((predefined_type) @is.literal (#any-of? @is.literal "string" "number" "boolean"))

(import_require_clause (identifier) @name source: (_) @import)
(export_statement "=" @name (_) @value (#set! name "default"))
(required_parameter [(accessibility_modifier) "readonly"] pattern: (_) @field type: (_) @type)
(required_parameter pattern: (_) @name type: (_) @type)
(optional_parameter pattern: (_) @name type: (_) @type)
(required_parameter pattern: (_) @name)
(optional_parameter pattern: (_) @name)
(variable_declarator name: (identifier) @name type: (_) @_type value: [(arrow_function) (function_expression)] @value)
(variable_declarator name: (identifier) @name type: (_) @type)
(public_field_definition name: (_) @name value: (arrow_function) @value)
(public_field_definition name: (_) @name type: (_) @type)
(public_field_definition name: (_) @name value: (_) @value)
(interface_body (property_signature name: (_) @name type: (_) @type))
(type_alias_declaration value: (object_type (property_signature name: (_) @name type: (_) @type)))
(type_parameter name: (_) @name)

(extends_clause value: (_) @base)
(implements_clause (_) @base)
(extends_type_clause type: (_) @base)
(type_alias_declaration value: (_) @base)
(_ return_type: (_) @result)
