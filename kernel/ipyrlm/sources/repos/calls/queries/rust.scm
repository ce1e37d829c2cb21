(closure_expression) @scope.lambda
(block) @scope.block

(call_expression function: (_) @of) @is.call @call
(macro_invocation macro: (_) @call)
(field_expression value: (_) @of field: (_) @word) @is.member
(scoped_identifier path: [(crate) (super) (self)] @module @is.import)
(scoped_identifier path: (_) @of name: (_) @word) @is.member
(generic_function function: (_) @of) @is.either
(generic_type type: (_) @of) @is.either
(scoped_identifier path: (identifier) @is.class (#eq? @is.class "Self"))
(self) @is.this

(use_declaration argument: (scoped_identifier path: (_) @import name: (_) @name @member))
(use_declaration argument: (use_as_clause
  path: (scoped_identifier path: (_) @import name: (_) @member)
  alias: (_) @name))
(use_declaration argument: (scoped_use_list path: (_) @import list: (use_list [
  (identifier) @name @member
  (use_as_clause path: (identifier) @member alias: (_) @name)
])))
(use_declaration argument: (use_wildcard (_) @wildcard))
(mod_item name: (_) @name @import !body)

(parameter pattern: (identifier) @name)
(closure_parameters (identifier) @name)
(let_declaration pattern: (identifier) @name) @_whole
