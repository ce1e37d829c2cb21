(call_expression function: (_) @of) @is.call @call
(field_expression argument: (_) @of field: (_) @word) @is.member

(preproc_include path: (string_literal) @wildcard)
