(arrow_function) @scope.lambda
[(function_expression) (generator_function)] @scope.function
[(class) (object)] @scope.class
[(statement_block) (for_statement) (for_in_statement) (catch_clause)] @scope.block
[(for_statement) (for_in_statement) (while_statement) (do_statement)] @loop

(call_expression
  function: (_) @_f
  arguments: (arguments . (string) @module)
  (#any-of? @_f "require" "import")) @is.import
(call_expression function: (_) @of) @is.call @call
(new_expression constructor: (_) @of) @is.call @call
; With another first argument, it is likelier to be a method that has the name.
(call_expression
  function: (member_expression object: [(identifier) (member_expression)] @call property: (_) @_f)
  arguments: (arguments . [(this) (null) (undefined)])
  (#any-of? @_f "call" "apply"))
(decorator [(identifier) (member_expression)] @call)
(member_expression object: (_) @of property: (_) @word) @is.member
(subscript_expression object: (_) @of) @is.index
[(parenthesized_expression) (await_expression)] @is.union
(binary_expression operator: ["||" "??"]) @is.union
(ternary_expression consequence: (_) @of alternative: (_) @of) @is.either
(assignment_expression right: (_) @of) @is.either
[(null) (undefined)] @is.either
(array_pattern) @is.tuple
(this) @is.this
(super) @is.super
[(string) (template_string) (number) (regex) (array) (true) (false)] @is.literal

(import_statement (import_clause (identifier) @name) source: (_) @import (#set! member "default"))
(import_statement (import_clause (namespace_import (identifier) @name)) source: (_) @import)
(import_statement
  (import_clause (named_imports [
    (import_specifier name: (_) @member alias: (_) @name)
    (import_specifier name: (_) @member @name !alias)
  ]))
  source: (_) @import)
(export_statement
  (export_clause [
    (export_specifier name: (_) @member alias: (_) @name)
    (export_specifier name: (_) @member @name !alias)
  ])
  source: (_) @import)
(export_statement (namespace_export (identifier) @name) source: (_) @import)
(export_statement "*" source: (_) @wildcard)
(export_statement (export_clause (export_specifier name: (_) @value alias: (_) @name)) !source)
(export_statement "default" @name [declaration: (_) @value value: (_) @value])

(variable_declarator
  name: (object_pattern [
    (shorthand_property_identifier_pattern) @name @member
    (pair_pattern key: (_) @member value: (identifier) @name)
  ])
  value: (_) @value)
(variable_declarator name: (_) @name value: (_) @value)
(variable_declarator name: (_) @name)
(for_in_statement left: (_) @name "of" right: (_) @value (#set! form "each"))
(for_in_statement left: (_) @name)
(object (pair key: (property_identifier) @name value: (_) @value))
(object (shorthand_property_identifier) @name @value)
(arrow_function parameter: (_) @name)
(catch_clause parameter: (_) @name)
(shorthand_property_identifier_pattern) @name
(pair_pattern value: (identifier) @name)
(assignment_pattern left: (identifier) @name)
(rest_pattern (identifier) @name)
(assignment_expression left: (member_expression object: (this) property: (_) @field) right: (_) @value)
(assignment_expression
  left: (member_expression object: (identifier) @_module property: (_) @assigned)
  right: (_) @value
  (#eq? @_module "module")
  (#eq? @assigned "exports")
  (#set! name "default"))
(assignment_expression
  left: (member_expression object: (_) @_exports property: (_) @assigned)
  right: (_) @value
  (#any-of? @_exports "exports" "module.exports"))
(assignment_expression left: (identifier) @assigned right: (_) @value)

(return_statement (_) @returned)
(arrow_function body: (expression) @returned)
(method_definition "get" @property)
