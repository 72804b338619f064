"""Random valid HCL, full of text that looks like structure and is not."""

TRAPS = ["{", "}", "[", ")", "#", "//", "/*", "<<EOT", "source = 1", "module m {", "é", "'", "$", " "]
NAMES = ["a", "b_1", "source", "version", "module", "x-y", "data", "EOT"]


def string(random, depth):
    parts = [random.choice([*TRAPS[:-2], '\\"', "\\\\", "$${x}", " "]) for _ in range(random.randrange(4))]
    if depth and random.random() < 0.4:
        parts.insert(random.randint(0, len(parts)), f" ${{{expression(random, depth - 1)}}}")
    return f'"{"".join(parts)}"'


def expression(random, depth):
    def several():
        return [expression(random, depth - 1) for _ in range(random.randrange(3))]

    forms = [
        lambda: string(random, depth),
        lambda: random.choice(["1", "2.5", "true", "null", "var.a", "a.b[0]"]),
    ]
    if depth:
        forms += [
            lambda: f"[{', '.join(several())}]",
            lambda: "{" + ", ".join(f"k{index} = {value}" for index, value in enumerate(several())) + "}",
            lambda: f"f({', '.join(several())})",
            lambda: f"({expression(random, depth - 1)} {random.choice(['<', '/', '==', '>='])} 2)",
            lambda: f"[for v in var.a : {expression(random, depth - 1)}]",
        ]
    return random.choice(forms)()


def value(random):
    kind = random.random()
    if kind < 0.15:
        lines = "".join(
            f"  {random.choice([*TRAPS, chr(34), 'END x'])} .\n" for _ in range(random.randint(1, 3))
        )
        return f"<<{random.choice(['', '-'])}END\n{lines}END"
    if kind < 0.3:
        return f"[\n  {expression(random, 2)}, # {random.choice(TRAPS)}\n  {expression(random, 1)},\n]"
    if kind < 0.4:
        return f"var.a != 1 ? {expression(random, 1)} : {expression(random, 1)}"
    return expression(random, 3)


def body(random, depth=3):
    lines = []
    for name in random.sample(NAMES, random.randrange(5)):
        space = random.choice(["", " ", "\t "])
        if random.random() < 0.3:
            lines.append(random.choice(["# {}", "// {}", '/* {}\n" */', ""]).format(random.choice(TRAPS)))
        if depth and random.random() < 0.45:
            labels = "".join(
                random.choice([' "l"', " bare", ' "a b"', ' "{"']) for _ in range(random.randrange(3))
            )
            lines.append(f"{name}{labels}{space}{{\n{body(random, depth - 1)}}}")
        else:
            written = value(random)
            comment = f" # {random.choice(TRAPS)}" if random.random() < 0.2 and "END" not in written else ""
            lines.append(f"{space}{name}{space}={space}{written}{comment}")
    return "".join(f"{line}\n" for line in lines)
