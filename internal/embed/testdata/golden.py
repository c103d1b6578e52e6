"""Write the reference token ids and vectors that the Go embedder must match.

Usage: python golden.py MODEL_FOLDER > FILE

golden.jsonl               Xenova/all-MiniLM-L6-v2, by onnxruntime
golden_multilingual.jsonl  paraphrase-multilingual-MiniLM-L12-v2, by transformers
golden_e5.jsonl            e5-small-v2, by transformers
golden_pairs.jsonl         ms-marco-MiniLM-L6-v2, by transformers

The last three need torch and transformers, which requirements.txt leaves out.
"""

import base64
import json
import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

TEXTS = [
    "User prefers dark mode",
    "which colour theme?",
    "",
    " \t\r\n ",
    "Crème brûlée at the CAFÉ, naïve Ångström",
    "decomposed e\u0301 and Z\u0351\u036b\u0343a\u0300\u0316lgo",
    "İstanbul ıslak STRAßE ẞ ǅ",
    "ΟΔΥΣΣΕΥΣ και ο σοφός",
    "Съешь ещё этих булок",
    "我喜欢喝绿茶。𠀀 and 﨑",
    "がぎぐ カタカナ ｶﾞｷﾞ 東京タワー",
    "한국어를 배우고 있어요",
    "मुझे हिन्दी पसंद है",
    "مَرْحَبًا بالعالم שָׁלוֹם",
    "สวัสดีครับ Tiếng Việt",
    "no\u00a0break\u2003em\u3000wide\u2028line\u0085next\x0bvertical\x0cfeed",
    "zero\u200bwidth soft\u00adhyphen \ufeffmark \u202eturn \ue000private",
    "nul\x00byte bell\x07 lost\ufffdchar un\u0378assigned",
    "family 👨\u200d👩\u200d👧 flag 🇳🇿 heart ❤\ufe0f glued😀word",
    "ﬁne ＦＵＬＬ ① ½ x² ™ Ω K",
    "don't “quote” — it’s… ¿qué? «oui» 、。",
    "$5+3<9=^_^`|~ €20 £3 ©",
    "buildSystemPrompt(snake_case); a.b->c::d ##ing",
    "https://example.com/a?b=c&d=%20#e me@example.com",
    "3.14159 1,000,000 2024-02-29T12:00:00Z",
    "[CLS] in[SEP]side [mask] [MASK][UNK] [PAD",
    "a" * 100 + " " + "b" * 101 + " " + "é" * 100,
    "pneumonoultramicroscopicsilicovolcanoconiosis",
    "First paragraph.\n\nSecond one,\r\n\r\nand a third.",
    "The harbour master counted the boats again. " * 40,
]
QUERY = "Where does Marta's sister live?"
PASSAGES = [
    "Marta's sister has lived in Porto since May.",
    "Marta: My sister moved to Porto.",
    "Marta lives in Lisbon.",
    "Ben keeps bees.",
    "",
    "She lives [SEP] in São Paulo, 巴西",
    "The harbour master counted the boats again. " * 40,
]
WINDOW = 128


def onnx_means(folder: Path, rows: list[list[int]]) -> list[np.ndarray]:
    """Return the mean of each row's hidden states, from the ONNX weights."""
    import onnxruntime  # noqa: PLC0415

    session = onnxruntime.InferenceSession(folder / "onnx" / "model.onnx")
    means = []
    for ids in rows:
        row = np.array([ids], dtype=np.int64)
        feed = {
            "input_ids": row,
            "attention_mask": np.ones_like(row),
            "token_type_ids": np.zeros_like(row),
        }
        means.append(session.run(None, feed)[0][0].mean(axis=0))
    return means


def torch_means(folder: Path, rows: list[list[int]]) -> list[np.ndarray]:
    """Return the same from the safetensors."""
    import torch  # noqa: PLC0415
    from transformers import AutoModel  # noqa: PLC0415

    model = AutoModel.from_pretrained(folder).float().requires_grad_(False)
    return [model(torch.tensor([ids]))[0][0].mean(dim=0).numpy() for ids in rows]


def print_vectors(folder: Path, tokenizer: Tokenizer) -> None:
    """Print each text's ids and its vector of unit length."""
    rows = [tokenizer.encode(text).ids for text in TEXTS]
    means = (onnx_means if (folder / "onnx").exists() else torch_means)(folder, rows)
    for text, ids, mean in zip(TEXTS, rows, means, strict=True):
        unit = (mean / np.linalg.norm(mean)).astype("<f4")
        vector = base64.b64encode(unit.tobytes()).decode()
        print(json.dumps({"text": text, "ids": ids, "vector": vector}))


def print_scores(folder: Path, tokenizer: Tokenizer) -> None:
    """Print a cross-encoder's logit for each passage."""
    import torch  # noqa: PLC0415
    from transformers import AutoModelForSequenceClassification  # noqa: PLC0415

    model = AutoModelForSequenceClassification.from_pretrained(folder)
    for text in PASSAGES:
        pair = tokenizer.encode(QUERY, text)
        ids, segments = torch.tensor([pair.ids]), torch.tensor([pair.type_ids])
        score = model(ids, token_type_ids=segments).logits.item()
        print(json.dumps({"query": QUERY, "text": text, "score": score}))


def main(folder: Path) -> None:
    """Print one line for each text, cut to the window."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(WINDOW)
    if "ForSequenceClassification" in (folder / "config.json").read_text():
        print_scores(folder, tokenizer)
    else:
        print_vectors(folder, tokenizer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
