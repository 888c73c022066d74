#!/usr/bin/env python3
"""Rewrites the embedded price table from genai-prices and LiteLLM.

Raise the pins and the date below, run this with Python 3.11 or later, and review the diff. Every
disagreement between the two sources is printed. A name is left out if they differ on its standard
input or output rate. Elsewhere the table takes the dearer figure.
"""

import importlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

GENAI_PRICES = "0.4.2"
LITELLM = "1.115.1"
AS_OF = date(2027, 1, 2)

FOLDER = Path(__file__).resolve().parent.parent / "crates/abn-models/src/prices"
EVER = date(2020, 1, 1)

# Host: the vendor's id in genai-prices and in LiteLLM, and how its chat models' names begin.
VENDORS = {
    "api.anthropic.com": ("anthropic", "anthropic", r"claude-[a-z]+-\d"),
    "api.deepseek.com": ("deepseek", "deepseek", r"deepseek-(flash|v[4-9]|chat$|reasoner)"),
    "api.groq.com": ("groq", "groq", r"openai/|qwen/|llama-3\.3-70b-versatile|llama-3\.1-8b"),
    "api.mistral.ai": ("mistral", "mistral", r"m[a-z]+stral-|codestral-"),
    "api.openai.com": ("openai", "openai", r"gpt-(4o|4\.1|[5-9])|o\d"),
    "api.x.ai": ("x-ai", "xai", r"grok-(4\.|[5-9])"),
    "generativelanguage.googleapis.com": ("google", "gemini", r"gemini-(2\.5|[3-9])"),
}
# These bill for more than text tokens, or are not names that the vendor itself serves.
LEFT_OUT = re.compile(
    r"audio|image|live|realtime|tts|transcribe|embed|ocr|search|multi-agent|-instruct|beta|:|\.ft-"
    r"|^gpt-\d-\d\b|^claude-.*\.|^x-ai/"
)

# Each kind of token, in the table's order, as genai-prices and LiteLLM call it.
KINDS = {
    "input_mtok": "input_cost_per_token",
    "cache_read_mtok": "cache_read_input_token_cost",
    "cache_write_mtok": "cache_creation_input_token_cost",
    "cache_write_1h_mtok": "cache_creation_input_token_cost_above_(?:1|12)hr",
    "output_mtok": "output_cost_per_token",
}
INPUT, READ, WRITE, WRITE_LONG, OUTPUT = KINDS
# Each service: LiteLLM's suffix, and the requests that genai-prices prices under it.
SERVICES: dict[str, tuple[str, list[dict[str, str]]]] = {
    "standard": ("", [{}]),
    "batch": ("_batches", [{"processing": "batch"}]),
    "flex": ("_flex", [{"service_tier": "flex"}]),
    "priority": (
        "_priority",
        [{"service_tier": "priority"}, {"service_tier": "fast"}, {"speed": "fast"}],
    ),
}
CONTEXTS = [(name, context) for name, (_, contexts) in SERVICES.items() for context in contexts]

Rates = dict[str, Decimal]
Tiers = dict[tuple[str, int], Rates]  # by service and threshold
Entry = dict[str, Any]  # one model in LiteLLM's table


def install(folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(folder)]
    subprocess.run([*pip, f"genai-prices=={GENAI_PRICES}"], check=True)
    subprocess.run([*pip, "--no-deps", "--no-compile", f"litellm=={LITELLM}"], check=True)


def litellm_tiers(entry: Entry) -> Tiers:
    tiers: Tiers = {}
    for key, value in entry.items():
        for service, (suffix, _) in SERVICES.items():
            for kind, stem in KINDS.items():
                if value and (
                    found := re.fullmatch(rf"{stem}(?:_above_(\d+)k_tokens)?{suffix}", key)
                ):
                    rates = tiers.setdefault((service, int(found[1] or 0) * 1000), {})
                    rates[kind] = round(Decimal(value) * 1_000_000, 9)
    return tiers


def genai_tiers(model: Any, day: date) -> Tiers:
    """The rates on one day, each at its dearest hour."""
    tiers: Tiers = {}
    for half_hour in range(48):
        moment = datetime.combine(day, time(), UTC) + timedelta(minutes=30 * half_hour)
        for service, context in CONTEXTS:
            price = model.get_prices(moment, context)
            if context and price == model.get_prices(moment):
                continue
            values = {
                kind: vars(price)[kind] for kind in KINDS if vars(price).get(kind) is not None
            }
            steps = {kind: getattr(value, "tiers", []) for kind, value in values.items()}
            for above in {0, *(step.start for step in steps[INPUT] + steps[OUTPUT])}:
                rates = tiers.setdefault((service, above), {})
                for kind, value in values.items():
                    passed = [step.price for step in steps[kind] if step.start <= above]
                    rate = passed[-1] if passed else getattr(value, "base", value)
                    rates[kind] = max(rate, rates.get(kind, rate))
    return tiers


def history(model: Any) -> dict[date, Tiers]:
    def start(item: Any) -> date:
        return getattr(item.constraint, "start_date", EVER)

    days = {EVER, *map(start, model.prices if isinstance(model.prices, list) else [])}
    for _, context in CONTEXTS:
        # A service's first date is when its rates were first recorded, not when they began.
        days.update(sorted(start(v) for v in model.price_variants or [] if v.when == context)[1:])
    starts = sorted(days)
    ends = [day - timedelta(days=1) for day in starts[1:]] + [max(AS_OF, starts[-1])]
    return {first: genai_tiers(model, last) for first, last in zip(starts, ends, strict=True)}


def headline(tiers: Tiers) -> tuple[Decimal | None, Decimal | None]:
    rates = tiers.get(("standard", 0), {})
    return rates.get(INPUT), rates.get(OUTPUT)


def merge(name: str, periods: dict[date, Tiers], other: Tiers) -> None:
    """Applies LiteLLM's undated rates to the periods that they describe."""
    for day in [day for day, tiers in periods.items() if headline(tiers) == headline(other)]:
        for key, theirs in other.items():
            if key not in periods[day] and not {INPUT, OUTPUT} <= theirs.keys():
                continue
            ours = periods[day].setdefault(key, {})
            for kind, rate in theirs.items():
                if ours.get(kind, rate) != rate:
                    print(f"{name} from {day}, {key} {kind}: {ours[kind]}, LiteLLM {rate:.9g}")
                ours[kind] = max(rate, ours.get(kind, rate))


def rows(tiers: Tiers) -> Iterator[list[str | int | float]]:
    """Spells out every rate, so that no default meant for a user's price gives a discount."""
    base = tiers["standard", 0]
    if WRITE in base and WRITE_LONG not in base:
        base = base | {WRITE_LONG: base[INPUT] * Decimal("2.5")}  # the most that any vendor asks
    tiers = {("batch", 0): base} | tiers
    for service, above in sorted(tiers, key=lambda key: (list(SERVICES).index(key[0]), key[1])):
        rates = tiers[service, above]
        scaled = {kind: rates[INPUT] * base.get(kind, base[INPUT]) / base[INPUT] for kind in KINDS}
        full = scaled | {READ: rates[INPUT]} | rates
        numbers = [round(float(full[kind]), 9) for kind in KINDS]
        yield [service, above, *(int(n) if n.is_integer() else n for n in numbers)]


def exact_names(clause: Any) -> Iterator[str]:
    if name := getattr(clause, "equals", None):
        yield name.lower()
    for inner in getattr(clause, "or_", []):
        yield from exact_names(inner)


def line(host: str, provider: Any, model: Any, entries: dict[str, Entry]) -> str | None:
    def is_ours(name: str) -> bool:
        return provider.find_model(name) is model

    periods = history(model)
    known = [headline(tiers) for tiers in periods.values()]
    if not all(map(all, known)):
        return None  # only the user may call a model free
    names = {model.id, *exact_names(model.match)}
    # genai-prices also matches by prefix. Such a name counts only if LiteLLM prices it the same.
    agreed = {name for name, entry in entries.items() if headline(litellm_tiers(entry)) in known}
    disputed = names & (entries.keys() - agreed)
    for name in sorted(disputed):
        print(f"{name}: left out, as the sources differ on its input or output rate")
    names = (names | agreed) - disputed
    names = {name for name in names if is_ours(name) and not LEFT_OUT.search(name)}
    if not names:
        return None
    listed = [entries[name] for name in sorted(names) if name in entries]
    for entry in listed:
        merge(model.id, periods, litellm_tiers(entry))
    if is_ours(f"{model.id}-2099-01-01") or is_ours(f"{model.id}-20990101"):
        names.add(f"{model.id}-DATE")

    prices: dict[str, object] = {}
    for day, tiers in periods.items():
        if [list(rows(tiers))] != list(prices.values())[-1:]:
            prices[day.isoformat()] = list(rows(tiers))
    contexts = [model.context_window, *(entry.get("max_input_tokens") for entry in listed)]
    outputs = [entry.get("max_output_tokens") for entry in listed]
    facts = {
        "context": max(filter(None, contexts), default=None),
        "max_output": max(filter(None, outputs), default=None),
        "prices": prices,
    }
    return "\t".join([host, " ".join(sorted(names)), json.dumps(facts, separators=(",", ":"))])


def table(packages: Path) -> Iterator[str]:
    sys.path.insert(0, str(packages))
    providers = {p.id: p for p in importlib.import_module("genai_prices.data").providers}
    source = packages / "litellm/model_prices_and_context_window_backup.json"
    litellm = json.loads(source.read_bytes(), parse_float=Decimal)
    for host, (genai_id, litellm_id, chat) in VENDORS.items():
        entries = {
            name.removeprefix(f"{litellm_id}/"): entry
            for name, entry in litellm.items()
            if entry.get("litellm_provider") == litellm_id
        }
        provider = providers[genai_id]
        for model in provider.models:
            wanted = re.match(chat, model.id) and not LEFT_OUT.search(model.id)
            if wanted and (text := line(host, provider, model, entries)):
                yield text + "\n"


def notice(packages: Path) -> str:
    parts = ["table.tsv is converted from the price data of these two packages.\n"]
    for package in [f"genai_prices-{GENAI_PRICES}", f"litellm-{LITELLM}"]:
        terms = packages / f"{package}.dist-info/licenses/LICENSE"
        parts.append(f"== {package} ==\n\n{terms.read_text(encoding='utf-8').strip()}\n")
    return "\n".join(parts)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        packages = Path(folder)
        install(packages)
        files = {
            "table.tsv": "".join(table(packages)),
            "NOTICE": notice(packages),
            "VERSION": f"{AS_OF} (genai-prices {GENAI_PRICES}, LiteLLM {LITELLM})\n",
        }
    for name, text in files.items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
