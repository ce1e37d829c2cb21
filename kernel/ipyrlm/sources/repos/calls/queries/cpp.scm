(new_expression type: (_) @of) @is.call @call
(qualified_identifier scope: (_) @of name: (identifier) @word) @is.member
(qualified_identifier scope: (_) @of name: (template_function name: (_) @word)) @is.member
(qualified_identifier name: (_) @of) @is.either
(template_function name: (_) @of) @is.either
(template_type name: (_) @of) @is.either
(this) @is.this

(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)
