; What TypeScript's grammar spells differently.
(formal_parameters [(identifier) (array_pattern)] @name)
(field_definition property: (_) @name value: (_) @value)
(class_heritage (_) @base)
