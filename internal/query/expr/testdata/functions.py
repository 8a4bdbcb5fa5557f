"""Draws calls of the SQL functions over the table of differential.py, clear of the differences in docs/queries.md.

In a form, <kind> stands for a column or a literal from LEAVES, or at depth for a call from FORMS, and {a|b} for a or b.
"""

import random
import re

LEAVES = {
    "text": "s ; s ; long ; box.Name ; tags[1]",
    "int": "n ; i32 ; box.w ; counts[1]",
    "real": "f64 ; f64 ; f32",
    "bytes": "raw",
    "date": "day",
    "stamp": "ts ; ns ; utc ; york",
    "words": "tags",
    "ints": "counts ; pair",
    "reals": "v ; weights",
    "bool": "flag",
    # These are never calls.
    "part": "'' ; 'a' ; 'at' ; 'C' ; 'cat' ; 'é' ; 's' ; ',' ; ' ' ; 'xé'",
    "word": "'' ; 'cat' ; 'Cat' ; 'dog' ; 'absent' ; CAST(label AS string)",
    "small": "-7 ; -2 ; -1 ; 0 ; 1 ; 2 ; 3 ; 9 ; n ; n",
    "count": "1 ; 2 ; 3 ; 7 ; abs(n) + 1",
    "regexp": r"'^c' ; '.$' ; '(?i)cat' ; '\d' ; '\w+' ; 'a*' ; '' ; '(a)(t)?' ; '(.)[ ,](.)' ; '(?m)^.' ; '^.'",
    "format": "'%Y-%m-%d %H:%M:%S%.f' ; '%j %U %W %V %G %g %u %w %y %C %q' ; '%a %A %b %B %e %k %l %I %p %P' ; "
    "'%c|%D|%v|%r|%R|%s' ; '%-d/%_m %% é%t%f %.3f %6f'",
    "layout": "'%d/%m/%Y %H:%M:%S' ; '%Y%m%d%H%M%S%.f' ; '%a %e %B %y, %I:%M %p' ; '%Y %j %T' ; '%G-W%V-%u %R' ; '%s'",
    "zone": "Europe/Berlin ; Asia/Kolkata ; UTC ; -03:30",
    # pylance 15 does not return from a path with a range of indexes, such as $.a[1 to 2].
    "path": "$ ; $.n ; o.k ; $.a[*] ; $.a[last] ; $.a[last - 1] ; $.a[0, 2] ; "
    "$.o.* ; $.**.l ; $.o.**{1} ; $[*] ; $.n[0] ; "
    '$.items[*].l ; $.items[*] ? (@.l == "cat") ; $.items[*] ? (@.w > 1 && @.l != "cat").w ; $.a[*] ? (@ >= $.n) ; '
    '$.items[*] ? (exists(@.l) || (@.w == 2)).w ; $.items[*] ? (@.l starts with "d") ; $ ? (@.s == null) ; $.n > 1',
}

FORMS = {
    "text": r"""
        {lower|upper|initcap|reverse|btrim|md5}(<text>) ; {ltrim|rtrim|btrim}(<text>, <part>) ; chr(<count> * 233)
        {left|right|repeat|substr}(<text>, <small>) ; substr(<text>, <small>, <count>) ; (<text> || <part>)
        {lpad|rpad}(<text>, <count>) ; {lpad|rpad}(<text>, <count> + 4, <part>) ; lpad(n, 3, '0')
        concat(<text>, <int>, NULL) ; concat_ws(<part>, <text>, NULL, <int>) ; concat_ws(s, 'a', 'b')
        overlay(<text>, <part>, <count>) ; overlay(<text>, <part>, <count>, <small>) ; to_hex({n|i8|u64})
        replace(<text>, <part>, {<part>|s}) ; translate(<text>, {'aé'|'cta'|'aa'}, {'xé'|''|'猫'})
        split_part(<text>, <part>, {1|2|-1|-2}) ; substr_index(<text>, <part>, <small>)
        regexp_replace(<text>, <regexp>, {'-'|'[\1]'|'$2$$'|''}{|, 'g'|, 'gi'}) ; regexp_match(<text>, <regexp>)[1]
        encode({<bytes>|s|key}, {'hex'|'base64'|'base64pad'}) ; md5(<bytes>) ; {greatest|least}(<text>, <word>, s)
        to_char(<stamp>, <format>) ; to_char(day, '%F %H') ; to_char(york, '%+ %z %:z %Z') ; to_char(clock, '%r')
        array_to_string({<words>|<ints>|<reals>|grid}, <part>{|, '?'}) ; {array_max|array_min|array_any_value}(<words>)
        json_extract(doc, '<path>') ; json_get_string(doc, {'s'|'n'}) ; nvl2(s, <text>, 'none') ; nvl(s, 'none')
        arrow_cast({n|price|day|ts|took|flag}, {'Utf8'|'LargeUtf8'}) ; array_first(tags, x -> x > 'c')
    """,
    "int": """
        {ascii|bit_length|octet_length|length|char_length}(<text>) ; {strpos|levenshtein}(<text>, {<part>|s})
        find_in_set({'a'|'c'|''}, <text>) ; regexp_count(<text>, <regexp>{|, <count>|, 1, 'i'})
        regexp_instr(<text>, <regexp>{|, <count>|, 1, 2|, 1, 1, 'i', 1}) ; {gcd|lcm}(<int>, <small>) ; factorial(abs(n))
        {greatest|least|coalesce}(<int>, {<small>|i32|NULL}) ; abs(<int>) ; round(<int> * 17, -1) ; nullif(<int>, 1)
        ({n|i32|u8|u32} {<<|>>} {1|3|33}) ; ({i32|n} {+|-|*} {2|i32|u8|n}) ; -(i32) ; to_unixtime({<stamp>|day|n})
        date_part({'isodow'|'isoyear'|'nanosecond'|'millisecond'|'mon'|'quarter'}, <stamp>) ; date_part('second', took)
        {array_max|array_min|array_any_value}(<ints>) ; array_element(<ints>, <small>) ; map_extract(attrs, <word>)[1]
        json_array_length(doc, '$.a') ; json_get_int(doc, 'n') ; arrow_try_cast(s, {'Int8'|'Int64'})
        arrow_cast({n|flag}, {'Int32'|'Int64'}) ; get_field(box, 'w')
    """,
    "size": """
        {array_length|cardinality|array_ndims}({<words>|<ints>|grid}) ; cardinality(attrs) ; ({u64|_rowaddr} {<<|>>} 32)
        array_position(<words>, {<word>|NULL|s}) ; array_position(<ints>, <small>, 1) ; array_length(tags, {1|2})
    """,
    "real": """
        {abs|signum|floor|ceil|round|trunc}(<real>) ; {floor|ceil|trunc|signum}(n) ; round(f64, <small>)
        {greatest|least|nanvl|coalesce}(<real>, {f64|0.1|NULL}) ; ({f32|abs(f32)} * {0.1|2|n})
        {array_sum|array_avg|array_product|array_max|array_min}(<reals>) ; array_sum(<ints>) ; json_get_float(doc, 'n')
        {array_distance|inner_product|cosine_distance}(v, {v|[0.1, 2]|pair})
        arrow_cast({n|f64}, {'Float32'|'Float64'})
    """,
    # The last digit of these depends on the maths library, so they are not compared with anything.
    "inexact": """
        {acos|acosh|asin|asinh|atan|atanh|cbrt|cos|cosh|cot|degrees|exp}({<real>|n}) ; sqrt(abs(<real>))
        {ln|log|log10|log2|radians|sin|sinh|tan|tanh}({<real>|n|price}) ; {atan2|log}({f64|n|2}, {<real>|n})
        power(<real>, {2|0.5|3}) ; (pi() * n) ; date_part('epoch', <stamp>)
    """,
    "decimal": """
        (price {+|-|*} {price|n|2}) ; (price {/|%} 4) ; {round|floor|ceil|abs}(price) ; {round|trunc}(price, 1)
        (u64 + n)
        arrow_cast({price|n|CAST(price AS string)}, {'Decimal128(9, 1)'|'Decimal256(40, 3)'}) ; CAST(n AS decimal(5, 2))
        arrow_try_cast(s, 'Decimal128(3, 1)') ; greatest(price, n)
    """,
    "bytes": """
        {sha224|sha256|sha384|sha512}({<text>|<bytes>}) ; digest(<text>, {'md5'|'sha256'}) ; (<bytes> || raw)
        decode(encode(<bytes>, 'base64'), 'base64') ; decode(md5(s), 'hex')
        arrow_cast(<text>, {'Binary'|'LargeBinary'})
    """,
    "date": """
        make_date(2024, abs(n) + 1, 28) ; to_date({<stamp>|n}) ; arrow_cast(<stamp>, 'Date32')
        to_date(to_char(day, '%d/%m/%Y'), '%Y-%m-%d', '%d/%m/%Y')
    """,
    "stamp": """
        to_local_time(<stamp>) ; from_unixtime(<int> * 9000000{|, '<zone>'})
        date_trunc({'day'|'month'|'hour'}, <stamp>)
        to_timestamp{|_seconds|_millis|_micros|_nanos}({<int>|ts|ns|price|CAST(ts AS string)})
        date_bin({'15 minutes'|'7 days'|'2 months'}, ns{|, '2001-01-31T01:00:00'}) ; {greatest|least}(ns, ts)
        to_timestamp{|_seconds|_millis}(to_char(ns, <layout>), <same>) ; to_timestamp(to_char(york, '%+'), '%+')
    """,
    # These are not put into other calls or into comparisons, some of which Lance's optimiser rewrites wrongly.
    "other": """
        arrow_cast({ts|utc|day|n|concat(ts)}, 'Timestamp({Second, None|ms|ns, "<zone>"|Nanosecond, Some("<zone>")})')
        make_time(<count>, 2, 3) ; to_time({<stamp>|CAST(clock AS string)})
        arrow_cast({clock|ns}, {'Time32(ms)'|'Time64(ns)'})
        arrow_cast({took|n}, 'Duration({s|Microsecond})') ; arrow_cast(key, 'FixedSizeBinary(2)')
        date_trunc('hour', clock)
        array_dims({tags|grid}) ; array_positions(<words>, {<word>|NULL}) ; array_repeat({s|counts|n}, <small>)
        arrow_cast({counts|pair|n}, {'List(Utf8)'|'LargeList(Float64)'}) ; arrow_cast(v, 'FixedSizeList(2 x Float64)')
        array_{distinct|reverse|compact}(grid) ; array_transform(grid, x -> array_max(x)) ; arrow_cast(f64, 'Float16')
        arrow_cast(price, 'Int64') ; make_array(s, <word>, NULL)
    """,
    "words": """
        array_{distinct|reverse|compact|pop_back|pop_front|sort}(<words>) ; map_keys(attrs)
        array_sort(<words>, {'DESC'|'asc'}{|, 'NULLS LAST'}) ; array_append(<words>, {<word>|NULL})
        array_prepend(<word>, <words>) ; array_{concat|union|intersect|except}(<words>, {tags|['dog', NULL, 'cat']})
        array_{remove|remove_all}(<words>, {<word>|s}) ; array_remove_n(<words>, <word>, <small>)
        array_{replace|replace_all}(<words>, {<word>|NULL}, {'new'|s|NULL})
        array_replace_n(<words>, <word>, 'new', <small>)
        string_to_array(s, {<part>|NULL}{|, 'b'}) ; regexp_match(s, <regexp>) ; coalesce(<words>, ['none'])
        array_filter(<words>, x -> {x LIKE 'c%'|x IS NULL|x < s}) ; array_transform(<words>, x -> upper(x) || s)
    """,
    "ints": """
        array_slice(<ints>, <small>, <small>{|, 2|, -1}) ; array_resize(<ints>, <count>{|, 0}) ; flatten(grid)
        {range|generate_series}({n|<small>, n|n, <small>, 2|9, n, -3}) ; make_array(<int>, i8) ; map_values(attrs)
        array_{sort|distinct}(<ints>) ; array_append(counts, {i32|1}) ; array_transform(<ints>, x -> x * 2 + n)
    """,
    "reals": """
        array_{add|subtract}(v, {v|[1, 0.5]}) ; array_scale(<reals>, <small>) ; array_normalize(v)
        array_{sort|reverse|compact}(<reals>)
    """,
    # Lance takes these only as conditions.
    "condition": """
        array_any_match(boxes, b -> {b.w > 0|b.Name LIKE 'c%' AND b.w < 3|b['w'] IS NULL}) ; regexp_match(s, <regexp>)
    """,
    "bool": """
        contains_tokens(s, {'cat'|'Cat'|'dogs cats'|'b;a'|'at'|'猫'|''}) ; {iszero|isnan}({<real>|n}) ; (s LIKE long)
        regexp_like(<text>, <regexp>{|, 'i'}) ; {starts_with|ends_with|contains}(<text>, {<part>|long})
        array_has(<words>, {<word>|s}) ; array_has({<ints>|grid[1]}, n)
        array_has_{any|all}(<words>, array_append(tags, 'cat'))
        array_empty(<words>) ; (<ints> {=|<|>=} counts) ; json_exists(doc, '<path>')
        json_get_bool(json_get(doc, 'o'), 'k')
        json_array_contains(doc, '$.a', 2) ; (json_extract(doc, '$.n') {>|=|<=} {1|1.5|n}) ; (to_char(ts, '%Y') = 2024)
        array_any_match(<ints>, x -> x > n) ; any_element(boxes, 'w > 1')
        (key {=|>} {arrow_cast(0x6162, 'FixedSizeBinary(2)')|0x00ff}) ; (price = arrow_cast('1.25', 'Decimal128(3, 2)'))
        ({ts|utc|york} > timestamp '2024-02-29 13:00:00 <zone>') ; (uid = X'00000000000000000000000000000001')
    """,
}

CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")


def listed(text: str) -> list[str]:
    return [form.strip() for line in text.strip().splitlines() for form in line.split(" ; ")]


def expand(rng: random.Random, form: str, depth: int) -> str:
    """Fills a form in, with calls nested up to depth levels within it."""
    form = CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), form)
    last = ""

    def fill(place: re.Match[str]) -> str:
        nonlocal last
        if place[1] in FORMS and depth > 0 and rng.random() < 0.5:
            return call(rng, place[1], depth - 1)
        last = last if place[1] == "same" else rng.choice(listed(LEAVES[place[1]]))
        return last

    return re.sub(r"<([a-z]+)>", fill, form)


def call(rng: random.Random, kind: str, depth: int) -> str:
    return expand(rng, rng.choice(listed(FORMS[kind])), depth)


def every_form() -> list[str]:
    """Lists the forms, once for each alternative of their first choice, which is most often the function's name."""
    forms = []
    for form in (form for kind, text in FORMS.items() if kind != "condition" for form in listed(text)):
        choice = CHOICE.search(form)
        forms += [form.replace(choice[0], part, 1) for part in choice[1].split("|")] if choice else [form]
    return forms
