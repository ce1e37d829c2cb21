(lambda_expression) @scope.lambda
(object_creation_expression (class_body) @scope.class)
(enum_constant (class_body) @scope.class)
[
  (block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement)
] @scope.block

(method_invocation object: (_) @of name: (_) @word arguments: (_) @arguments) @is.method @call
(method_invocation !object name: (_) @word arguments: (_) @arguments) @is.method @call
(object_creation_expression type: (_) @of arguments: (_) @arguments) @is.call @call
(explicit_constructor_invocation constructor: (_) @of arguments: (_) @arguments) @is.call @call
(explicit_constructor_invocation constructor: (this) @is.class)
(field_access object: (_) @of field: (identifier) @word) @is.member
(field_access object: (_) @of field: (this)) @is.instance
(method_reference . (_) @of (identifier) @word .) @is.member
(scoped_type_identifier . (_) @of (type_identifier) @word .) @is.member
(generic_type . (_) @of (type_arguments) @arguments) @is.index
(array_access array: (_) @of) @is.index
(array_type element: (_) @of) @is.array
(cast_expression type: (_) @of) @is.instance
(ternary_expression consequence: (_) @of alternative: (_) @of) @is.either
[(parenthesized_expression) (catch_type)] @is.union
(null_literal) @is.either
(this) @is.this
(super) @is.super
[(string_literal) (class_literal)] @is.literal

(package_declaration [(identifier) (scoped_identifier)] @wildcard)
(import_declaration [(identifier) (scoped_identifier)] @wildcard (asterisk))
(import_declaration (scoped_identifier scope: (_) @import name: (_) @name @member) .)

(local_variable_declaration
  type: (_) @_type
  declarator: (variable_declarator name: (_) @name value: (_) @value)
  (#eq? @_type "var"))
(enhanced_for_statement
  type: (_) @_type name: (_) @name value: (_) @value (#eq? @_type "var") (#set! form "each"))
(local_variable_declaration type: (_) @type declarator: (variable_declarator name: (_) @name))
(field_declaration type: (_) @type declarator: (variable_declarator name: (_) @name))
(constant_declaration type: (_) @type declarator: (variable_declarator name: (_) @name))
(formal_parameter type: (_) @type name: (_) @name)
(enhanced_for_statement type: (_) @type name: (_) @name)
(resource type: (_) @type name: (_) @name)
(catch_formal_parameter (catch_type) @type name: (_) @name)
(instanceof_expression right: (_) @type name: (_) @name)
(enum_constant name: (_) @name (#set! receiver "instance"))
(spread_parameter (variable_declarator name: (_) @name))
(lambda_expression parameters: (identifier) @name)
(inferred_parameters (identifier) @name)
(type_parameter (type_identifier) @name)

(superclass (_) @base)
(super_interfaces (type_list (_) @base))
(extends_interfaces (type_list (_) @base))
(object_creation_expression type: (_) @base (class_body) @heir)
(method_declaration type: (_) @result parameters: (_) @parameters)
(constructor_declaration parameters: (_) @parameters)
