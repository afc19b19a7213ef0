"""Usage: python tokenizing.py FOLDER SEED COUNT MODEL...

Writes FOLDER/1.json and so on: what Hugging Face makes of random text with each model's tokenizer,
and how long it takes. tokenizers.lua runs this, and compares. A model whose name begins with
`made/` is trained here, so that the components of Llama and others are met without their files.
With a COUNT of 0, the text is every character in turn.
"""
import json
import os
import random
import sys
import time
import unicodedata

os.environ["TOKENIZERS_PARALLELISM"] = "false"

import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from transformers.utils import cached_file

transformers.logging.set_verbosity_error()

# Text

CHARS = [chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000]
BY_CATEGORY = {}
for char in CHARS:
    BY_CATEGORY.setdefault(unicodedata.category(char), []).append(char)
CATEGORIES = list(BY_CATEGORY.values())
PROSE = " ".join(m.__doc__ for m in (json, os, random, time)).split()
SPACES = [*" " * 12, "  ", "   ", "\n", "\n\n", "\r\n", "\t", " \n ", *"\0\x85\xa0\u180e\u3000▁"]
ODDITIES = [*".,!?'\"-_#İΣßﬁª\u200d\ufe0f\ufffd", "##", "'s", "'LL"]
ODDITIES += [" n't", " ' ", "do not", "<0x41>", "12345", "3.14"]
ODDITIES += ["👩‍👩‍👧", "🇩🇪", "👍🏽", "한글", "\u1112\u1161\u11ab", "하\u11a7", "ｶﾞ", "क्षि"]


def fragment(rng, added):
    kind = rng.random()
    if kind < 0.25:
        return rng.choice(PROSE)
    if kind < 0.5:
        return rng.choice(SPACES)
    if kind < 0.6:
        return rng.choice(ODDITIES) * rng.choice([1, 1, 1, 2, 3, 40])
    if kind < 0.66:
        token = rng.choice(added)
        return rng.choice([token, token, token[:-1], token.lower(), token.upper()])
    if kind < 0.74:
        marks = BY_CATEGORY["Mn"][: rng.choice([112, None])]
        return "".join(rng.choices(marks, k=rng.randint(1, 3)))
    if kind < 0.86:
        return rng.choice(rng.choice(CATEGORIES))
    start = rng.randrange(rng.choice([0x250, 0x3400, 0x1F800]))
    return "".join(rng.choices(CHARS[start : start + 40], k=rng.randint(1, 6)))


def draw_text(rng, added):
    return "".join(fragment(rng, added) for _ in range(rng.choice([0, 1, 2, 5, 10, 30, 60])))


# Tokenizers that are made here

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIALS = ["<unk>", "<s>", "</s>"]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def bpe(marks={}, alphabet=[], **settings):
    trainer = trainers.BpeTrainer(
        vocab_size=2500, limit_alphabet=500, initial_alphabet=alphabet, show_progress=False,
        special_tokens=SPECIALS + BYTE_TOKENS * ("byte_fallback" in settings), **marks
    )
    return models.BPE(**marks, **settings), trainer


def word_piece():
    settings = dict(limit_alphabet=500, special_tokens=SPECIALS, show_progress=False)
    trainer = trainers.WordPieceTrainer(vocab_size=2500, **settings)
    return models.WordPiece(unk_token="<unk>"), trainer


def unigram():
    settings = dict(special_tokens=SPECIALS + BYTE_TOKENS, unk_token="<unk>", show_progress=False)
    return models.Unigram(), trainers.UnigramTrainer(vocab_size=6000, **settings)


def recipes():
    """The model, normalizers, pre-tokenizers and decoders of each."""
    fallback = dict(unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    unspell = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    return {
        "llama2": (
            bpe(**fallback), [norm.Prepend("▁"), norm.Replace(" ", "▁")], [],
            [*unspell, decoders.Strip(" ", 1, 0)],
        ),
        "mistral": (
            bpe(**fallback), [norm.Strip()], [pre.Metaspace(prepend_scheme="first", split=False)],
            [*unspell, decoders.Replace("  ", "_"), decoders.Metaspace("_")],
        ),
        "llama3": (
            bpe(alphabet=pre.ByteLevel.alphabet(), ignore_merges=True), [norm.NFC()],
            [pre.Split(Regex(LLAMA3_WORDS), "isolated"), pre.ByteLevel(False, use_regex=False)],
            [decoders.ByteLevel()],
        ),
        "falcon": (
            bpe(alphabet=pre.ByteLevel.alphabet()), [norm.NFKC()],
            [pre.Punctuation("contiguous"), pre.ByteLevel(True), pre.Digits(False)],
            [decoders.ByteLevel()],
        ),
        "marked": (
            bpe(dict(continuing_subword_prefix="@@", end_of_word_suffix="</w>"), unk_token="<unk>"),
            [norm.NFD(), norm.Lowercase()], [pre.Whitespace()],
            [decoders.Replace(Regex(r"</\w>|@+"), ""), decoders.Strip("e", 2, 0)],
        ),
        "albert": (
            unigram(),
            [norm.Nmt(), norm.NFKD(), norm.StripAccents(), norm.Replace(Regex(" {2,}"), " ")],
            [pre.Metaspace()], [decoders.ByteFallback(), decoders.Metaspace()],
        ),
        "splits": (
            word_piece(), [],
            [
                pre.Split(Regex(r"\p{Lu}|\d*"), "merged_with_next"), pre.CharDelimiterSplit("e"),
                pre.Split(Regex(r"[\w.]{,3}\W"), "merged_with_previous", invert=True),
            ],
            [],
        ),
    }


def make(name, folder):
    (model, trainer), normalizers, pre_tokenizers, decoding = recipes()[name]
    tokenizer, rng = Tokenizer(model), random.Random(0)
    tokenizer.normalizer = norm.Sequence(normalizers)
    tokenizer.pre_tokenizer = pre.Sequence(pre_tokenizers)
    tokenizer.decoder = decoders.Sequence(decoding) if decoding else None
    tokenizer.train_from_iterator([draw_text(rng, ["a"]) for _ in range(1000)], trainer)
    ids = [("<s>", 1), ("</s>", 2)]
    template = processors.TemplateProcessing("<s> $A", "<s> $A </s>:1 $B:1", ids)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    description = json.loads(tokenizer.to_str())
    del description["added_tokens"][len(SPECIALS) :]
    if name == "albert":
        description["model"]["byte_fallback"] = True
    tokenizer = Tokenizer.from_str(json.dumps(description))
    tokenizer.add_tokens([
        AddedToken("<L>", lstrip=True, normalized=False), AddedToken("<R>", rstrip=True),
        AddedToken("<R>>", normalized=False), AddedToken("Word", single_word=True),
        AddedToken("Café", lstrip=True, rstrip=True, single_word=True),
    ])
    settings = dict(pad_token="</s>", truncation_side="left", padding_side="left")
    whole = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **settings)
    whole.save_pretrained(folder)
    return folder


# What Hugging Face gives


def load(model):
    """Since transformers 5, some classes replace the steps in tokenizer.json by their own."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    path = cached_file(model, "tokenizer.json", _raise_exceptions_for_missing_entries=False)
    if path:
        stored, backend = Tokenizer.from_file(path), tokenizer.backend_tokenizer
        backend.normalizer, backend.pre_tokenizer = stored.normalizer, stored.pre_tokenizer
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def draw_case(tokenizer, rng, added):
    text, pair, limit = draw_text(rng, added), draw_text(rng, added) + "a", rng.randint(5, 60)
    ids = tokenizer.encode(text)
    noise = [rng.randrange(rng.choice([300, len(tokenizer)])) for _ in range(rng.randint(0, 12))]
    batch = tokenizer(
        [text, pair], [pair, pair], truncation=True, max_length=limit, padding=True,
        return_token_type_ids=True,
    )
    words = [[-1 if w is None else w for w in batch.word_ids(row)] for row in range(2)]
    return {
        "text": text, "pair": pair, "maxLength": limit, "ids": ids, "noise": noise,
        "bare": tokenizer.encode(text, add_special_tokens=False),
        "paired": tokenizer.encode(text, pair),
        "batch": {**batch, "word_ids": words},
        "decoded": tokenizer.decode(ids),
        "skipped": tokenizer.decode(ids, skip_special_tokens=True),
        "decodedNoise": tokenizer.decode(noise),
    }


def sweep(tokenizer):
    """Every character, in company that shows its class, its case, its order and its cluster."""
    for start in range(0, len(CHARS), 512):
        chars = CHARS[start : start + 512]
        # The planes from 4 to 13 are empty, and the last two are private.
        if chars[0] < "\U00040000" or "\U000e0000" <= chars[-1] < "\U000e1000":
            text = "".join(f"a{c}b {c}1{c}'s ª\u0301{c}\u0323 {c}ª " for c in chars)
        else:
            text = " ".join(chars)
        yield {"text": text, "ids": tokenizer.encode(text)}


def seconds(work):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(3))


def timings(tokenizer, rng):
    """Of the Rust library alone, by its fastest call."""
    backend = tokenizer.backend_tokenizer
    backend.no_truncation()
    backend.no_padding()
    corpora = {
        "prose": [" ".join(rng.choices(PROSE, k=200)) for _ in range(200)],
        "unicode": [draw_text(rng, ["a"]) for _ in range(2000)],
    }
    for name, texts in corpora.items():
        rows = [encoding.ids for encoding in backend.encode_batch_fast(texts)]
        yield {
            "name": name, "texts": texts,
            "encode": seconds(lambda: backend.encode_batch_fast(texts)),
            "decode": seconds(lambda: [tokenizer.decode(ids) for ids in rows]),
        }


def main(folder, seed, count, *names):
    for place, name in enumerate(names, 1):
        model = make(name[5:], f"{folder}/{place}") if name.startswith("made/") else name
        tokenizer, rng = load(model), random.Random(int(seed))
        added = list(tokenizer.get_added_vocab())
        roles = ["bos", "eos", "unk", "sep", "cls", "mask"]
        reference = {
            "model": model, "size": len(tokenizer), "vocabSize": tokenizer.vocab_size,
            "roles": {role: getattr(tokenizer, role + "_token_id") for role in roles},
            "cases": [draw_case(tokenizer, rng, added) for _ in range(int(count))],
            "sweep": list(sweep(tokenizer)) if int(count) == 0 else [],
            "timings": list(timings(tokenizer, rng)),
        }
        with open(f"{folder}/{place}.json", "w", encoding="utf-8") as file:
            json.dump(reference, file, ensure_ascii=False)


main(*sys.argv[1:])
