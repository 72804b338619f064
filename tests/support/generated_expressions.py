"""Random HCL expressions, mostly well typed, to compare the evaluator with the real tools."""

import re

# In a form, S, N, B, L and M stand for a string, number, bool, list and map, and A for any of them.
LEAVES = {
    "S": [
        *('""', '"a"', '"v1.2.3"', '" Ab c\\n"', '"a/b/c.git"', '"/x//y/"', '"12"', '"true"', '"é-ß"'),
        *('"a,b,,a"', '"$${x} %%{y}"', '"<\\"q\\">"', '"\\u0041\\t"'),
    ],
    "N": ["0", "1", "2", "3", "-1", "10", "1.50", "2e2", "0.25"],
    "B": ["true", "false"],
    "L": ["[]", '["b", "a", "b"]', '["", "x"]', '["1", 2]', '["z"]'],
    "M": ["{}", '{ b = "1", a = "x" }', '{ "v1.2.3" : "k", if = "y" }'],
}
FORMS = {
    "S": [
        *('"x${S}y${N}"', '"${S}"', '" a ${~ S ~} b ${B}"', '"%{ if B }a%{ else } ${S}%{ endif }"'),
        *('"%{ for i, e in L ~} ${i}=${e},%{ endfor }"', "B ? S : S", "(B ? N : S)", "L[N]", "M[S]", "M.a"),
        *("lower(S)", "upper(S)", "title(S)", "trimspace(S)", "chomp(S)", "strrev(S)", "trim(S, S)"),
        *('trimprefix(S, "v")', 'trimsuffix(S, ".git")', "basename(S)", "dirname(S)", "substr(S, N, N)"),
        *("join(S, L)", "join(S, L, L)", "replace(S, S, S)", 'replace(S, "/([a-z])(.)$/", "$2$${1}$1x")'),
        *(
            'replace(S, "/b*/", "-")',
            'regex("[0-9a]+", S)',
            'regex("(?P<n>[[:alpha:]])", S).n',
            "indent(2, S)",
        ),
        *('format("%s-%d%%", S, N)', 'format("%[2]v %[1]q", S, A)', 'format("%03d|%-4s|%4s|%t", N, S, S, B)'),
        *('format("%s", L...)', "coalesce(S, null, N)", "lookup(M, S, S)", "element(L, N)", "one(L)"),
        *("try(L[N], M.b, S)", 'try("${M.a}!", S)', "tostring(A)", "jsonencode(A)", "base64encode(S)"),
        *("base64decode(base64encode(S))", "jsondecode(jsonencode(S))", "yamldecode(jsonencode(S))"),
    ],
    "N": [
        *("N + N * N", "N - N - N", "(N -1)", "N / 4", "N % 3", "-(N)", "S + N", "length(S)", "length(L)"),
        *(
            "length(M)",
            "max(N, N)",
            "min(N, N)",
            "abs(N)",
            "ceil(N)",
            "floor(N)",
            "tonumber(S)",
            "index(L, S)",
        ),
    ],
    "B": [
        *(
            "B || B && B",
            "!(B)",
            "!B == B",
            "N < N == B",
            "N + N >= N",
            "(S) == (S)",
            "(A) != (A)",
            "(S) == null",
        ),
        *("can(M.a)", "can(L[N])", "can(tonumber(S))", "can([for e in L : tonumber(e)])", "contains(L, S)"),
        *("startswith(S, S)", "endswith(S, S)", "strcontains(S, S)", "tobool(S)", "alltrue([B, B])"),
        *("anytrue([B, B])", 'can(regex("^v\\\\d", S))'),
    ],
    "L": [
        *("[S, S]", "split(S, S)", 'split(",", S)', "concat(L, [S])", "compact(L)", "distinct(L)", "sort(L)"),
        *("reverse(L)", "flatten([L, [[S]]])", "slice(L, 0, N)", "keys(M)", "values(M)", "tolist(L)"),
        *("tolist(toset(L))", "sort(setunion(L, L))", "coalescelist(L, L)", 'formatlist("%s/%s", L, S)'),
        *("[for e in L : upper(e) if B]", '[for k, e in M : "${k}${e}"]', "[for k, e in toset(L) : k]"),
        *("[{ a = S }, { a = S }][*].a", "[{ a = L }].*.a[0]", "(S)[*]", 'regexall("[a-c]", S)'),
        '[for n in range(N) : "${n}"]',
    ],
    "M": [
        *("{ a = S, (S) = S }", "merge(M, null, M)", "merge([M, M]...)", "zipmap(L, L)", "tomap(M)"),
        *("{ for e in L : e => S }", "{ for k, e in { for x in L : x => x... } : k => e[0] }"),
        "jsondecode(jsonencode(M))",
    ],
}
_PLACEHOLDER = re.compile(r"(?<![\w?\\])[SNBLMA](?!\w)")


def fill(random, form, depth):
    def part(placeholder):
        kind = placeholder[0]
        if kind == "A":
            kind = random.choice("SNBLM")
        if depth == 0 or random.random() < 0.5:
            return random.choice(LEAVES[kind])
        return "(" + fill(random, random.choice(FORMS[kind]), depth - 1) + ")"

    return _PLACEHOLDER.sub(part, form)


def expressions(random, each):
    """Several expressions of every form."""
    return [
        fill(random, form, depth=n % 3) for forms in FORMS.values() for form in forms for n in range(each)
    ]
