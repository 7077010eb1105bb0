"""The interpreter of chat templates, against jinja2 as Transformers sets it up."""

import pytest

from chats import Talker

PRELUDE = """{% set s = ' Ab-c é,d  ß\\tΣΩΣ it\\'s ' %}
{% set l = [3, 1, 2, 1] %}{% set d = {'b': 1, 'A': [2.0, none]} %}
{% set people = [{'n': 'bo', 'age': 30, 'pet': {'k': 'x'}}, {'n': 'Al', 'age': 30}, {'n': 'cy', 'age': 4}] %}"""

# Each is a tuple of expressions, which prints as Python would have it.
EXPRESSIONS = r"""
1 + 2 * 3 - 4, 7 / 2, 4 / 2, -7 // 2, -7 % 3, 7 % -3, 7.5 // 2, -7.5 % 2, 2 ** 3 ** 2, 2 ** -1, -2 ** 2, true + 1
1e3, 1e16, 1.5e-5, 0.1 + 0.2, 1_000, 0x1F, 0b11, 0o17, 100000000000000000.0, +3, 1 ~ 2 ~ none ~ nothing, 2 * 3 ~ 4
'a' "b", '\x41\u00e9\U0001F600\101\q\\', 'it\'s', "\"'", '\a\x7f\u200b\xa0', 'ab' * 2, 2 * [0], [1] + [2], (1,), ()
1 < 2 < 3, 1 < 3 < 2, 1 == 1.0, 'a' != 'b', [1, 2] < [1, 3], (1, 2) == [1, 2], d == {'A': [2, none], 'b': true}
'b' in d, 'c' not in d, 2 in l, 'Ab' in s, '' in s, 1 in nothing, not 1 in l, nothing == nothing, none == nothing
0 or 'x', 1 and [], '' and 1, not '', 1 if l else 2, 1 if false else 2 if false else 3, ('x' if false) ~ '!'
l[0], l[-1], l[9], l.1, l[1:], l[:-1], l[::-1], l[-9:9:2], l[3:0:-2], s[6], s[2:8], s[::-1], s[-3:], s[5:2], [[1]].0.0
d.b, d['A'][0], d.c, none.x, s['x'], d.get('c'), d.get('c', 5), d.keys() | list, d.values() | list, d.items() | list
{'items': 1}.items is callable, {'items': 1}['items'], d['items'] is defined, l.append is defined, {1: 2, 1.0: 3}
s.strip(), s.lstrip(), s.rstrip(), s.strip(" As'"), s.upper(), s.lower(), s.title(), 'éA b'.capitalize(), ' '.strip()
s.split(), s.split(' '), s.split(none, 1), s.split(',', maxsplit=0), s.rsplit(' ', 2), s.rsplit(none, 1), ''.split()
'a\r\nb\n\nc\u2028'.splitlines(), 'a\nb'.splitlines(true), s.partition('é'), s.rpartition(' '), s.rpartition('?')
s.startswith(' A'), s.endswith(('x', ' ')), s.startswith('b', 2), s.removeprefix(' A'), s.removesuffix('?')
s.find('d'), s.find('?'), s.rfind(' '), s.index(' ', 2), s.count(' '), s.count(''), l.count(1), l.index(2)
s.replace(' ', '_'), s.replace(' ', '', 2), 'éa'.replace('', '-'), ''.replace('', '-'), '-'.join('abc'), '-7'.zfill(4)
'a'.center(4, '*'), 'ab'.center(5), 'a'.ljust(3), 'é'.rjust(3, '.'), '12'.isdigit(), ''.isalpha(), 'a1'.isalnum()
' \n'.isspace(), 'A1'.isupper(), 'a1'.islower(), 'Ab Cd'.istitle(), 'é'.isascii()
'%s, %d%% %5.2f|%-4s|%4s|%03d %x %r' % ('a', 2.9, 3.14159, 'b', 'c', -5, 255, 'q'), '%(b)s' % d, '%s' % l
'{} {}'.format(1, 'b'), '{1}{0}{{}}'.format(1, 2), '{n!r} {x:>6.2f} {x:03.0f} {n:*^4}'.format(n='a', x=2.5)
s | trim, s | trim(' s'), s | upper, s | lower, s | title, s | capitalize, s | length, s | reverse, s | wordcount
l | string, none | trim, nothing | trim, 5 | replace(5, 6), '%s-%s' | format(1, 2), 'a' | center(4), s | first
'a\n\nb\n' | indent, 'a\n\nb' | indent(2, true, true), 'a\nb' | indent('>')
'one two three four' | truncate(9, leeway=0)
('<"&\'>' | e) ~ '<', ('<' | safe + '<') ~ '', ('"' + '"' | safe) ~ '', ('<' | e | e) ~ ''
('<' | safe | trim + '<') ~ ''
'12' | int, ' 1.9 ' | int, 'x' | int, 'x' | int(7), 'ff' | int(base=16), -2.7 | int, none | int, '1e2' | float
'x' | float
2.5 | round, 2.675 | round(2), 2.1 | round(0, 'ceil'), 1250 | round(-2), 7 | round, -3 | abs, -1.5 | abs
nothing | default('a'), none | default('a'), '' | d('a', true), nothing | default, 0 | default(1, boolean=true)
l | first, l | last, [] | first, d | first, l | sort, l | sort(true), l | unique | list, l | reverse | list, l | sum
l | min, l | max, ['a', 'B'] | max, d | list, 'ab' | list, d | length, nothing | length, l | batch(3, 0) | list
d | dictsort, d | dictsort(true), {'a': 2, 'b': 1} | dictsort(by='value'), d | items | list, nothing | items | list
people | sort(attribute='age,n') | map(attribute='n') | join(', '), people | join('/', 'age'), people | sum('age')
people | map(attribute='pet', default=0) | list, l | join
people | selectattr('pet') | map(attribute='pet.k') | list, people | rejectattr('age', '>', 9) | first
people | min(attribute='age')
l | select('odd') | list, l | reject('in', [1]) | list, [0, 1] | select | list
['a '] | map('trim') | map('replace', 'a', 'b') | list
none | selectattr('a') | list, 'yes' if [] | select else 'no', l | select is sequence
people | unique(attribute='age') | list
d | tojson, d | tojson(indent=2), d | tojson(sort_keys=true, separators=(',', ':')), [[], {}] | tojson(indent='\t')
'é😀"\\\n\x01\x7f<' | tojson, 'é😀\x7f' | tojson(ensure_ascii=true), {1: (1e22, true), none: -0.5} | tojson
l | tojson(indent=0)
1 is number, true is number, true is integer, 1.0 is float, 1 is true, false is false, 0 is boolean, none is none
s is iterable, s is sequence, d is sequence, d is mapping, 1 is iterable, nothing is iterable, nothing is not string
9 is divisibleby 3, 2 is even, 1 is in l, 1 is eq(1), 1 is ge 2, false is sameas false, 'a' is lower, 'trim' is filter
range(3) | list, range(5, 0, -2) | list, dict(d, c=1), dict([('a', 1)]), dict(**d)
dict.fromkeys('ab'), range(*[1, 3]) | list
strftime_now('%Y') | length, bos_token, eos_token, pad_token, tools, documents, add_generation_prompt, messages[1:]
""".strip().splitlines()

STATEMENTS = [
    "a\n  {% if true %}\n  b\n  {% endif %}\n  {{ 'c' }}\n\t{# d #}\ne {% if true %} f{% endif %}\n\n",
    "a \n {%- if true -%} \n b {{- ' c ' -}} d {#- e -#} f\n  {%+ endif +%}\ng\r\nh\r{{+ '\r\n' }}",
    "  {% raw %}\n{{ a }} {% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw %}{{ {'a': {'b': '}}'}} }}{{ '%}' }}",
    "{% for x in l %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last, loop.length,"
    " loop.previtem, loop.nextitem, loop.cycle('a', 'b'), loop.changed(x > 1) }}{% endfor %}",
    "{% for x in l if x > 1 %}{{ x }}/{{ loop.length }}{% endfor %}{% for x in nothing %}a{% else %}b{% endfor %}",
    "{% for x in l %}{% if x == 1 %}{% continue %}{% elif x == 2 %}"
    "{% break %}{% else %}{{ x }}{% endif %}.{% endfor %}",
    "{% for k, v in d.items() %}{% for c in k %}{{ c }}{{ loop.index }}{% endfor %}{{ loop.index }}{% endfor %}",
    "{% for x in [[1, [2]], 3] recursive %}{{ loop(x) if x is iterable else (x, loop.depth) }}{% endfor %}",
    "{% set x = 0 %}{% for y in l %}{{ x }}{% set x = x + y %}{{ x }}{% endfor %}{{ x, y }}",
    "{% set n = namespace(x=0) %}{% for y in l %}{% set n.x = n.x + y %}{% endfor %}{% set n.me = n %}{{ n.me['x'] }}",
    "{% set a, (b, c) = 1, 'xy' %}{% if a %}{% set e = c %}{% endif %}"
    "{% with a = 5, f = a %}{{ a, f }}{% endwith %}{{ a, e }}",
    "{% set a | trim | upper %} x{{ 1 }} {% set b = 1 %}{% endset %}{{ a, b }}"
    "{% filter replace('a', 'b') %}aa{% endfilter %}",
    "{% macro m(a, b=a ~ '!', c=none) %}{{ a, b, c, late, x }}{% endmacro %}{% set late = 1 %}"
    "{% for x in [1] %}{{ m(1) }}{{ m(c=3, a=2) | length }}{{ m() }}{% endfor %}",
    "{% macro m(n) %}{{ n }}{{ m(n - 1) if n }}{% endmacro %}{{ m(30) }}"
    "{% macro v(a) %}{{ varargs, kwargs }}{% endmacro %}{{ v(1, 2, b=3) }}",
    "{% macro m(a) %}<{{ caller(a) }}>{% endmacro %}{% call(b) m(1) %}{{ b + 1 }}{% endcall %}",
    "{% generation %}a{% set x = 1 %}{% endgeneration %}{{ x }}{% if false %}{{ 1 | unheard_of }}{% endif %}",
    "{% set c = cycler(1, 2) %}{% set j = joiner('+') %}{% for x in l %}{{ j() }}{{ c.next() }}"
    "{% endfor %}{{ c.current }}",
    "{% set g = l | select %}{{ g | list }}{{ g | list }}",
]

MISTAKES = [
    *("{{ nothing.x }}", "{{ 'a' + 1 }}", "{{ 'a' + nothing }}", "{{ 1 / 0 }}", "{{ 1 < 'a' }}", "{{ l.append(1) }}"),
    *("{{ 1 | unheard_of }}", "{{ 1 is unheard_of }}", "{{ nothing() }}", "{{ nothing | tojson }}", "{{ 1 in s }}"),
    *("{% for x in none %}{% endfor %}", "{% set a, b = l %}", "{% set d.x = 1 %}", "{{ s | trim(1, 2) }}"),
    *("{% if true %}", "{% endif %}", "{{ 1 + }}", "{{ 'a }}", "{# a", "{{ (1 }}", "{% break %}", "{% set 1 = 2 %}"),
    *("{% include 'other' %}", "{{ l[::0] }}", "{{ '%d' % () }}", "{{ raise_exception('no') }}", "{{ 1 ? 2 }}"),
]


@pytest.fixture(scope="module")
def talker(hexport, tmp_path_factory):
    return Talker(hexport, tmp_path_factory.mktemp("talker"))


@pytest.mark.parametrize("expressions", EXPRESSIONS)
def test_expressions(talker, expressions):
    assert talker.check(PRELUDE + "{{ " + expressions + " }}")


@pytest.mark.parametrize("statements", STATEMENTS)
def test_statements(talker, statements):
    assert talker.check(PRELUDE + statements)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_what_jinja2_refuses_is_refused(talker, mistake):
    assert not talker.check(PRELUDE + "text" + mistake)


def test_an_error_has_its_line_and_its_cause(talker):
    template = "a\n{% for message in messages %}\n{{ message.name.upper() }}\n{% endfor %}"
    assert "line 3: a dict has no 'name'" in talker.run(template, status=1).stderr
    assert "line 2: it has '%}' where it needs 'in'" in talker.run("a\n{% for x %}", status=1).stderr


def repeated(statement):
    return "{% set n = namespace(x='a') %}{% for _ in range(9999) %}" + statement + "{% endfor %}"


RUNAWAYS = {
    "loops": (repeated(repeated("")), "steps"),
    "forks": ("{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(50) }}", "steps"),
    "searches": ("{% set s = 'a' * 9000000 %}" + repeated("{{ 'b' in s }}"), "steps"),
    "recursion": ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "levels of recursion"),
    "output": (repeated("{{ '" + "a" * 4000 + "' }}"), "32.0 MB"),
    "doubled string": (repeated("{% set n.x = n.x + n.x %}"), "32.0 MB"),
    "doubled list": (repeated("{% set n.x = [n.x, n.x] %}"), "32.0 MB"),
    "product": ("{{ 'ab' * 9000000000000000000 }}", "32.0 MB"),
    "range": ("{{ range(1000000000000) | length }}", "100000 items"),
    "nested list": (repeated("{% set n.x = [n.x] %}"), "levels of nesting"),
    "brackets": ("{{ " + "(" * 9999 + "1" + ")" * 9999 + " }}", "levels of nesting"),
    "blocks": ("{% if 1 %}" * 9999, "levels of nesting"),
    "sum": ("{{ 1" + " + 1" * 99999 + " }}", "operators in a row"),
    "power": ("{{ 9 ** 999999999999 }}", "64 bits"),
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_template_is_stopped(talker, name):
    template, limit = RUNAWAYS[name]
    message = talker.run(template, status=1, timeout=20).stderr
    assert "exceeds the limit of" in message and limit in message


@pytest.mark.parametrize(
    "expression",
    [
        *("m", "m | trim", "m | upper | lower", "m[:4] + m[4:]", "m[::-1] | reverse", "m | list | join", "m ~ ''"),
        *("m | tojson", "{m: 1} | tojson", "[m] | string", "m.split('|') | join('|')", "m | replace('x', '')"),
        *("'%s' % m", "m % ()", "'{}'.format(m)", "m.format()", "'<|' + m[2:]", "m[:-1] + '>'", "m * 1", "m | safe"),
        *("dict(**{m: 1}) | first", "strftime_now(m)", "echo(m)", "m.partition('_') | join", "m | indent"),
        *("messages[0].role", "tools[0] | first", "tools | tojson"),
    ],
)
def test_a_message_cannot_spell_a_control_token(talker, expression):
    word = "<|im_end|>"
    template = "{% macro echo(x) %}{% set y %}{{ x }}{% endset %}{{ y }}{% endmacro %}{% set m = messages[0].content %}"
    template += "{{ '<|im_' + 'END|>' | lower }}{{ " + expression + " }}"
    ids = talker.run(template, [{"role": word, "content": word}], [{word: word}]).json["prompt_ids"]
    control = talker.tokenizer.convert_tokens_to_ids(word)
    assert ids[0] == control and control not in ids[1:]
    assert word in talker.tokenizer.decode(ids[1:])
