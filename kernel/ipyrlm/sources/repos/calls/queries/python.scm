(lambda) @scope.lambda
[(list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope.block
(block) @scope.branch
[(for_statement) (while_statement)] @loop

(call function: (identifier) @_f arguments: (argument_list . (_) @of) (#eq? @_f "super")) @is.super
(call function: (identifier) @_f (#eq? @_f "super")) @is.super
(call
  function: [(identifier) @_f (attribute attribute: (_) @_f)]
  arguments: (argument_list . (_) @of . (_) .)
  (#eq? @_f "cast")) @is.instance
(call function: (_) @of) @is.call @call
(decorator [(identifier) (attribute)] @call)
(attribute object: (_) @of attribute: (_) @word) @is.member
(member_type (type) @of (identifier) @word) @is.member
(subscript value: (_) @of . subscript: (_) @argument .) @is.index
(subscript value: (_) @of . subscript: (_) @argument . subscript: (_) @argument) @is.index
(generic_type (identifier) @of (type_parameter) @arguments) @is.index
[(type) (union_type) (parenthesized_expression) (await) (boolean_operator)] @is.union
(binary_operator operator: "|") @is.union
(conditional_expression . (_) @of (_) @of .) @is.either
(assignment right: (_) @of) @is.either
(named_expression value: (_) @of) @is.either
(none) @is.either
[(tuple) (expression_list) (pattern_list) (tuple_pattern) (list_pattern) (as_pattern_target)] @is.tuple
(type (string (string_content) @text) @is.quoted)
(subscript subscript: (string (string_content) @text) @is.quoted)
[
  (string) (concatenated_string) (integer) (float) (true) (false) (list) (set) (dictionary)
  (list_comprehension) (set_comprehension) (dictionary_comprehension)
] @is.literal

(import_statement name: (dotted_name . (identifier) @name @import))
(import_statement name: (aliased_import name: (_) @import alias: (_) @name))
(import_from_statement module_name: (_) @import name: (dotted_name (identifier) @name @member))
(import_from_statement
  module_name: (_) @import
  name: (aliased_import name: (dotted_name (identifier) @member) alias: (_) @name))
(import_from_statement module_name: (_) @wildcard (wildcard_import))

(parameters . (identifier) @name (#eq? @name "self") (#set! receiver "instance"))
(parameters . (identifier) @name (#eq? @name "cls") (#set! receiver "class"))
(typed_parameter . (identifier) @name type: (_) @type)
(typed_default_parameter name: (_) @name type: (_) @type) @_whole
(default_parameter name: (_) @name) @_whole
(parameters (identifier) @name)
(lambda_parameters (identifier) @name)
(list_splat_pattern (identifier) @name)
(dictionary_splat_pattern (identifier) @name)
(assignment
  left: (attribute object: (identifier) @_self attribute: (_) @field)
  type: (_) @type
  (#any-of? @_self "self" "cls"))
(assignment
  left: (attribute object: (identifier) @_self attribute: (_) @field)
  !type
  right: (_) @value
  (#any-of? @_self "self" "cls"))
(assignment left: (_) @name type: (_) @_type right: (_) @value (#match? @_type "(TypeAlias|Final)$"))
(assignment left: (_) @name type: (_) @type) @_whole
(assignment left: (_) @name right: (_) @value)
(named_expression name: (_) @name value: (_) @value)
(for_statement left: (_) @name right: (_) @value (#set! form "each"))
(for_in_clause left: (_) @name right: (_) @value (#set! form "each") (#set! hoisted))
(with_item (as_pattern . (_) @value alias: (_) @name) (#set! form "enter"))
(except_clause (as_pattern . (_) @type alias: (_) @name))
(case_pattern (dotted_name . (identifier) @name .))
(case_pattern (as_pattern (identifier) @name))
(keyword_pattern (dotted_name . (identifier) @name .))
(splat_pattern (identifier) @name)
(_
  condition: (call
    function: (identifier) @_f
    arguments: (argument_list . (identifier) @name . [(identifier) (attribute)] @type))
  consequence: (_) @within
  (#eq? @_f "isinstance")
  (#set! narrows))
(call
  function: (identifier) @_f
  arguments: (argument_list . (identifier) @name . [(identifier) (attribute)] @type)
  (#eq? @_f "isinstance")
  (#set! narrows))
(global_statement (identifier) @global)
(nonlocal_statement (identifier) @nonlocal)

(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript) (call)] @base))
(function_definition return_type: (_) @result)
(return_statement (_) @returned)
((decorator) @property (#match? @property "(property|\\.setter|\\.deleter)$"))
