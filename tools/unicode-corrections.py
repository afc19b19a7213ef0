"""Usage: python tools/unicode-corrections.py | clang-format > lua/transformers/native/corrections.h

Lists the characters to which Hugging Face's tokenizers give other properties than utf8proc and
PCRE2 may, whose Unicode can be anything from 14 to the newest. Python 3.11 supplies Unicode 14, and
the package `regex` the newest. Hugging Face's own answers come from the package `tokenizers`.
"""
import bisect
import unicodedata

import regex
import tokenizers
from tokenizers import normalizers, pre_tokenizers

assert unicodedata.unidata_version == "14.0.0", "this needs Python 3.11"

CHARS = [chr(c) for c in range(0x80, 0x110000) if not 0xD800 <= c < 0xE000]
TEXT = "".join(CHARS)
CATEGORIES = sorted({unicodedata.category(c) for c in CHARS})


def newest(pattern):
    return set(regex.findall(pattern, TEXT))


def matched(category):
    """The characters that a category matches in Hugging Face's patterns."""
    others = tokenizers.Regex(rf"\P{{{category}}}+")
    return normalizers.Replace(others, "").normalize_str(TEXT)


OLDEST = {c: unicodedata.category(c) for c in CHARS}
NEWEST = {c: category for category in CATEGORIES for c in newest(rf"\p{{{category}}}")}
ASSIGNED = [c for c in CHARS if NEWEST[c] not in ("Cn", "Co")]


def membership(categories, is_member):
    """Where Hugging Face's class is not just these categories."""
    theirs = {c: is_member(c) for c in ASSIGNED}
    return {
        c: int(member)
        for c, member in theirs.items()
        if {OLDEST[c].startswith(categories), NEWEST[c].startswith(categories)} != {member}
    }


def dropped_by(normalizer):
    return lambda c: normalizer.normalize_str(c) == ""


def isolated_by(pre_tokenizer):
    return lambda c: len(pre_tokenizer.pre_tokenize_str(f"a{c}a")) == 3


def bert(clean_text=False, strip_accents=False):
    return normalizers.BertNormalizer(clean_text, False, strip_accents, False)


def controls():
    rows = membership(("Cc", "Cf"), dropped_by(bert(clean_text=True)))
    del rows["\ufffd"]  # which is dropped, though it is no control
    return rows


def nonspacing():
    """What decomposes never meets this test."""
    rows = membership("Mn", dropped_by(bert(strip_accents=True)))
    return {c: v for c, v in rows.items() if normalizers.NFD().normalize_str(c) == c}


def lowercase_offsets():
    lower = {c: normalizers.Lowercase().normalize_str(c) for c in ASSIGNED}
    return {c: ord(small) - ord(c) for c, small in lower.items() if small != c.lower()}


def inert():
    """The characters that have come to decompose, move or compose since Hugging Face's tables."""
    nfkd = normalizers.NFKD().normalize_str
    rows = {c for c in newest(r"\p{NFKD_QC=N}") if nfkd(c) == c}
    for c in newest(r"\P{ccc=0}"):
        # The marks of the highest and the lowest class change places, unless `c` parts them.
        marks = f"\u0345{c}\u0334"
        if nfkd(marks) == marks:
            rows.add(c)
    seconds = {nfkd(c)[-1] for c in newest(r"\p{dt=Canonical}") if nfkd(c) != c}
    rows |= newest(r"\p{NFC_QC=M}") - seconds - {c for c in ASSIGNED if nfkd(c) != c}
    return dict.fromkeys(rows, 1)


def pattern_stand_ins():
    """The nearest character of the same category and length, which is often of the same script."""
    theirs = {c: category for category in CATEGORIES for c in matched(category)}
    stable, rows = {}, {}
    for c in CHARS:
        if OLDEST[c] == NEWEST[c] == theirs[c]:
            stable.setdefault((theirs[c], len(c.encode())), []).append(ord(c))
    for c in CHARS:
        if OLDEST[c] == NEWEST[c] == theirs[c]:
            continue
        before = chr(ord(c) - 1)
        if before in rows and theirs[before] == theirs[c]:
            rows[c] = rows[before]
            continue
        peers = stable[theirs[c], len(c.encode())]
        place = bisect.bisect(peers, ord(c))
        rows[c] = min(peers[max(place - 1, 0) : place + 1], key=lambda p: abs(p - ord(c)))
    return rows


def grapheme_stand_ins():
    """For the new characters that join a neighbour's cluster, and one that has ceased to."""
    normalize = tokenizers.Tokenizer.from_pretrained("google-t5/t5-small").normalizer.normalize_str

    def stand_in(c):
        # T5's charsmap drops this accent, unless `c` makes its cluster longer.
        if normalize(f"ª\u0301{c}").startswith("a\u0301"):
            return 0x300
        return 0x600 if normalize(f"{c}ª\u0301").endswith("\u0301") else ord("a")

    joiners = newest(r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=Prepend}]")
    new = [c for c in joiners if OLDEST[c] == "Cn"]
    return {c: stand_in(c) for c in [*new, "\U00011a3a"]}


def print_table(name, rows, show=str):
    ranges = []
    for c, value in sorted(rows.items()):
        if ranges and ranges[-1][1:] == [ord(c) - 1, value]:
            ranges[-1][1] += 1
        else:
            ranges.append([ord(c), ord(c), value])
    cells = ", ".join(f"{{0x{first:X}, 0x{last:X}, {show(v)}}}" for first, last, v in ranges)
    print(f"\nstatic const Correction {name}[] = {{{cells}}};")


print(f"/* Made by tools/unicode-corrections.py, for tokenizers {tokenizers.__version__}. */")
print_table("CONTROL", controls())
print_table("PUNCTUATION", membership("P", isolated_by(pre_tokenizers.BertPreTokenizer())))
print_table("NONSPACING", nonspacing())
print_table("MARK", membership("M", dropped_by(normalizers.StripAccents())))
print_table("NUMERIC", membership("N", isolated_by(pre_tokenizers.Digits())))
print_table("LOWERCASE_OFFSET", lowercase_offsets())
print_table("INERT", inert())
print_table("PATTERN_STAND_IN", pattern_stand_ins(), "0x{:X}".format)
print_table("GRAPHEME_STAND_IN", grapheme_stand_ins(), "0x{:X}".format)
