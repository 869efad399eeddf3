"""A test file that tree-sitter has parsed, as terms. The grammars name their nodes much alike."""

import re
from collections.abc import Mapping, Sequence

from loopctl.languages.assertions import count_of_values
from loopctl.languages.base import Span
from loopctl.languages.syntax import Node, children, field_text, is_comment, parse, span, text
from loopctl.languages.terms import MOST_NESTED, NOTHING, Kind, Term, call

_TYPES = {
    Kind.NAME: "identifier variable_name constant name instance_variable shorthand_property_identifier_pattern",
    Kind.STRING: "string interpreted_string_literal raw_string_literal string_literal encapsed_string template_string",
    Kind.MEMBER: "member_expression selector_expression field_expression field_access member_access_expression "
    "navigation_expression class_constant_access_expression",
    Kind.CALL: "call_expression method_invocation call function_call_expression member_call_expression "
    "scoped_call_expression macro_invocation",
    Kind.TABLE: "array object literal_value array_expression tuple_expression array_initializer initializer_list hash "
    "array_creation_expression expression_list array_pattern object_pattern tuple_pattern left_assignment_list "
    "string_array symbol_array list_literal destructured_parameter multi_variable_declaration "
    "structured_binding_declarator",
    Kind.PAIR: "pair pair_pattern keyed_element shorthand_property_identifier",
    Kind.BINDING: "variable_declarator assignment_expression short_var_declaration assignment_statement var_spec "
    "const_spec let_declaration const_item static_item assignment init_declarator const_element property_element "
    "property_declaration preproc_def augmented_assignment_expression operator_assignment compound_assignment_expr",
    Kind.BRANCH: "if_statement if_expression if unless if_modifier unless_modifier while_statement",
    Kind.LOOP: "for_in_statement for_statement for_expression enhanced_for_statement foreach_statement for_range_loop",
    Kind.TRY: "try_statement try_expression",
    Kind.EXIT: "return_statement return_expression return break_statement continue_statement continue_expression next",
    Kind.RAISE: "throw_statement throw_expression",
    Kind.FUNCTION: "function_declaration function_expression arrow_function func_literal method_declaration "
    "function_item closure_expression lambda_expression function_definition method do_block lambda_literal "
    "anonymous_function method_definition",
    Kind.SCOPE: "program source_file translation_unit class_body declaration_list",
}
_KINDS = {name: kind for kind, names in _TYPES.items() for name in names.split()}
# Each stands for its first child, or its last.
_AROUND_FIRST = ("as_expression", "satisfies_expression", "non_null_expression", "array_declarator")
_AROUND_LAST = ("composite_literal", "reference_expression", "await_expression")
_AROUND_ONE = (
    *("parenthesized_expression", "parenthesized_statements", "expression_statement", "literal_element", "argument"),
    *("value_argument", "annotated_lambda", "expression_list", "condition_clause", "array_element_initializer"),
)
_PUNCTUATION = {",", ";", "(", ")", "{", "}", "do", "end", "var", "let", "const"}
_SELF = ("self", "this", "$this", "static")
_LISTS = re.compile(r"vec|(list|array|set|map)Of|(Arrays\.)?asList|(List|Stream|Set)\.of")
_TAKES_THE_MESSAGE_FIRST = re.compile(rb"org\.junit\.(Assert|\*)|junit\.framework")


def terms(path: str, source: bytes, tests: Mapping[Span, str]) -> Term:
    return _Reader(path, source, tests).read(parse(path, source))


class _Reader:
    def __init__(self, path: str, source: bytes, tests: Mapping[Span, str]) -> None:
        self._path = path
        self._tests = tests
        self._depth = 0
        self._first_line = 1
        self._has_message_first = bool(_TAKES_THE_MESSAGE_FIRST.search(source))
        self._contexts = {name.decode() for name in re.findall(rb"(\w+) \*?testing\.T", source)}

    def read(self, node: "Node | None") -> Term:
        if node is None:
            return NOTHING
        if self._depth > MOST_NESTED:
            return Term(Kind.OTHER, "".join(text(node).split()))
        self._depth += 1
        term = self._term(node)
        self._depth -= 1
        if term is not NOTHING:
            term.line = self._first_line + node.start_point[0]
        name = self._tests.get(span(node))
        return term if name is None or term.kind is Kind.TEST else Term(Kind.TEST, name, [term])

    def _all(self, kind: Kind, nodes: Sequence["Node | None"], word: str = "") -> Term:
        return Term(kind, word, [self.read(node) for node in nodes])

    def _term(self, node: Node) -> Term:
        inner = children(node)
        if inner and (
            node.type in _AROUND_FIRST or (node.type == "variable_declaration" and self._path.endswith(".kt"))
        ):
            return self.read(inner[0])
        if inner and (node.type in _AROUND_LAST or (node.type in _AROUND_ONE and len(inner) == 1)):
            return self.read(inner[-1])
        if node.type == "unary_expression" and text(node).startswith("&"):  # an object, and no constant
            return call("&", [self.read(inner[-1])])
        if node.type == "assert_statement":
            return call("assert", [self.read(inner[0])])
        if node.type == "infix_expression" and len(inner) == 3:
            return call(text(inner[1]), [self.read(inner[0]), self.read(inner[2])])
        kind = _KINDS.get(node.type) if node.is_named else None
        if node.type == "block" and node.parent and node.parent.type in ("call", "lambda"):  # Ruby's
            kind = Kind.FUNCTION
        match kind:
            case Kind.NAME:
                return Term(kind, text(node).lstrip("$"))
            case Kind.STRING:
                return self._string(node)
            case Kind.MEMBER if inner:
                return self._member(inner[0], text(inner[-1]))
            case Kind.CALL:
                return self._call(node)
            case Kind.PAIR:
                value = self.read(inner[-1]) if inner else Term(Kind.NAME, text(node))
                return Term(kind, text(inner[0] if inner else node).strip("'\""), [value])
            case Kind.BINDING:
                return self._binding(node)
            case Kind.BRANCH:
                return self._branch(node)
            case Kind.LOOP:
                return self._loop(node)
            case Kind.TRY if any("catch" in child.type for child in inner):
                return self._all(kind, inner)
            case Kind.FUNCTION:
                return self._function(node)
            case Kind.TABLE | Kind.EXIT | Kind.RAISE | Kind.SCOPE:
                return self._all(kind, inner, "object" if node.type in ("object", "hash") else "")
        if not node.child_count:
            return Term(Kind.OTHER, text(node).replace("\r", ""))
        rest = [child for child in node.children if not is_comment(child) and child.type not in _PUNCTUATION]
        return self._all(Kind.OTHER, rest, node.type)

    def _string(self, node: Node) -> Term:
        holes = [child for child in node.named_children if re.search("substitution|interpolation", child.type)]
        content = text(node)
        for hole in holes:
            content = content.replace(text(hole), "{}")
        content = re.sub(r"""\\(["'`])|\r""", r"\1", content[1:-1])
        return self._all(Kind.STRING, holes, content)

    def _member(self, owner: Node, name: str) -> Term:
        if text(owner) in _SELF:
            return Term(Kind.NAME, name)
        if text(owner) in self._contexts:
            return Term(Kind.MEMBER, name, [Term(Kind.OTHER, "t")])
        return self._all(Kind.MEMBER, [owner], name)

    def _call(self, node: Node) -> Term:
        inner = children(node)
        if node.type == "macro_invocation":
            return self._macro(field_text(node, "macro").rpartition("::")[2], inner[-1])
        owner, name = _field(node, "object", "receiver", "scope"), _field(node, "name", "method")
        callee = self._member(owner, text(name)) if owner and name else self.read(inner[0])
        arguments: list[Term] = []
        for child in inner[inner.index(name) + 1 if name else 1 :]:
            if child.type in ("arguments", "argument_list", "value_arguments"):
                arguments += map(self._argument, children(child))
            elif child.type != "type_arguments":
                arguments.append(self.read(child))
        if self._path.endswith(".rs") and callee.word == "expect":  # its argument is a message
            return Term(Kind.CALL, "", [Term(Kind.MEMBER, "unwrap", callee.parts)])
        if _LISTS.fullmatch(text(node)[:20].partition("(")[0]) and len(inner) < 4 and len(text(owner)) < 7:
            return Term(Kind.TABLE, "", arguments)
        if self._path.endswith(".rb") and callee.word == "let" and len(arguments) == 2 and arguments[1].parts:
            return Term(Kind.BINDING, "", [Term(Kind.NAME, arguments[0].word.lstrip(":")), arguments[1].parts[-1]])
        has_message = len(arguments) > count_of_values(callee.word) > 0 and arguments[0].kind is Kind.STRING
        if self._has_message_first and has_message:
            arguments = arguments[1:]
        return Term(Kind.CALL, "", [callee, *arguments])

    def _argument(self, node: Node) -> Term:
        return Term(Kind.OTHER, "*testing.T") if text(node) in self._contexts else self.read(node)

    def _macro(self, name: str, tokens: Node) -> Term:
        """Rust's grammar leaves a macro's arguments as tokens. Most parse as those of a call."""
        root = parse(self._path, b"const _: _ = [" + (tokens.text or b"")[1:-1] + b"];")
        values = None if root.has_error else children(root)[0].child_by_field_name("value")
        reader = _Reader(self._path, b"", {})
        reader._depth = self._depth
        reader._first_line = self._first_line + tokens.start_point[0]
        arguments = reader.read(values).parts if values else [self.read(tokens)]
        return Term(Kind.TABLE, "", arguments) if _LISTS.fullmatch(name) else call(name, arguments)

    def _binding(self, node: Node) -> Term:
        inner = [child for child in children(node) if "modifier" not in child.type]
        if not inner or inner[-1].type == "property_element":
            return self._all(Kind.OTHER, inner)
        target = _field(node, "left", "name", "pattern", "declarator") or inner[0]
        value = _field(node, "right", "value") or (inner[-1] if inner[-1] != target else None)
        if re.match(r"require\(|await import\(", text(value)[:20]):  # an import
            return NOTHING
        binding = self._all(Kind.BINDING, [target, value])
        operator = field_text(node, "operator")
        if operator not in ("", "="):
            return Term(Kind.BINDING, "", [binding.parts[0], Term(Kind.OTHER, operator, binding.parts)])
        if binding.parts[1].kind is Kind.FUNCTION and binding.parts[0].kind is Kind.NAME:
            binding.parts[1].word = binding.parts[0].word
            return binding.parts[1]
        return binding

    def _branch(self, node: Node) -> Term:
        condition, first = node.child_by_field_name("condition"), node.child_by_field_name("initializer")
        outcomes = [child for child in children(node) if child not in (condition, first)]
        branch = self._all(Kind.BRANCH, [condition, *outcomes])
        return Term(Kind.BLOCK, "", [self.read(first), branch])

    def _loop(self, node: Node) -> Term:
        *head, body = children(node)
        if head and head[0].type == "range_clause":
            node = head[0]
        target, source = _field(node, "left", "pattern", "name", "declarator"), _field(node, "right", "value")
        if node.type == "foreach_statement":
            source, target = head[0], head[-1]
        elif head and "variable_declaration" in head[0].type and len(head) == 2:  # Kotlin's
            target, source = head
        if source is None:  # it counts
            head = children(head[0]) if head and head[0].type == "for_clause" else head
            start = self.read(head[0] if len(head) > 1 else None)
            rounds = Term(Kind.BRANCH, "", [self._all(Kind.OTHER, head[1:] or head), self.read(body)])
            return Term(Kind.BLOCK, "", [start, rounds])
        return self._all(Kind.LOOP, [target, source, body])

    def _function(self, node: Node) -> Term:
        declarator = node.child_by_field_name("declarator")
        listed = _field(declarator or node, "parameters", "parameter")
        lists = ("function_value_parameters", "lambda_parameters")
        listed = listed or next((child for child in children(node) if child.type in lists), None)
        parameters = [_field(each, "pattern", "name", "declarator") or each for each in children(listed)]
        if listed and listed.type == "identifier":
            parameters = [listed]
        body = node.child_by_field_name("body")
        code = self.read(body) if body else self._all(Kind.BLOCK, [it for it in children(node) if it != listed])
        if code.word in ("block_body", "body_statement"):  # Ruby's `do` and braces mean the same
            code.word = ""
        name = field_text(declarator, "declarator") if declarator else field_text(node, "name")
        return Term(Kind.FUNCTION, name, [self._all(Kind.TABLE, parameters), code])


def _field(node: Node, *names: str) -> "Node | None":
    return next(filter(None, map(node.child_by_field_name, names)), None)
