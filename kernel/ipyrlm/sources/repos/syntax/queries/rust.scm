(impl_item type: (_) @owner body: (declaration_list (function_item name: (_) @name) @function))
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @declaration
(struct_item name: (_) @name) @struct
(union_item name: (_) @name) @struct
(enum_item name: (_) @name) @enum
(trait_item name: (_) @name) @interface
(type_item name: (_) @name) @type
(mod_item name: (_) @name body: (_)) @module
(macro_definition name: (_) @name) @macro
(const_item name: (_) @name) @variable
(static_item name: (_) @name) @variable

(use_declaration argument: [(scoped_identifier) (use_wildcard)] @import)
(use_as_clause path: (_) @import)
(scoped_use_list path: (_) @import list: (use_list (_) @member))
(mod_item name: (_) @import !body)
(call_expression function: (scoped_identifier path: (scoped_identifier) @import))
