; What TypeScript's grammar spells differently.
(formal_parameters [(identifier) (array_pattern)] @name)
(field_definition property: (_) @name value: (_) @value)
(class_heritage (_) @base)
(import_statement
  (import_clause (named_imports (import_specifier name: "default" @member alias: (_) @name)))
  source: (_) @import)
(export_statement
  (export_clause [
    (export_specifier name: _ @member alias: _ @name)
    (export_specifier name: "default" @member @name !alias)
  ])
  source: (_) @import)
(export_statement (export_clause (export_specifier name: (_) @value alias: "default" @name)) !source)
