import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.simulated import assert_no_error, simulate_programs, to_records
from xlcostml import call
from xlcostml.functions import analogies

SYNTHETIC_TABLE = [
    ["Name", "Description"],
    ["A", "Synthetic aperture radar for mapping ice"],
    ["B", "Wide-field imagers with cooled detectors"],
    ["C", "A GPS receiver and two batteries"],
    ["D", "Laser link to a ground station"],
    ["E", "Café for the launch site's crew"],
]
NOUNS = [
    "panel",
    "valve",
    "mast",
    "pump",
    "boom",
    "tank",
    "wheel",
    "radar",
    "laser",
    "probe",
    "cable",
    "hatch",
]


def simulate_described_programs(row_count, seed, shuffled=False):
    """Simulate a table where "cryogenic" doubles cost, "heritage" cuts it 40%, "large" follows weight."""
    rng = np.random.default_rng(seed)
    header, *body = simulate_programs(row_count, seed)
    texts = []
    for row in body:
        words = rng.choice(NOUNS, 4, replace=False).tolist() + ["large"] * (row[1] > 700)
        for spellings, factor in ((("cryogenic", "Cryogenically"), 2), (("heritage",), 0.6)):
            if rng.random() < 0.25:
                words.append(rng.choice(spellings))
                row[0] *= factor
        texts.append(" ".join(rng.permutation(words)))
    texts = rng.permutation(texts).tolist() if shuffled else texts
    return [[*header, "Description"], *([*row, text] for row, text in zip(body, texts, strict=True))]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("RADARS", "A"),
        ("maps", "A"),
        ("SAR", "A"),
        ("an S.A.R. payload", "A"),
        ("widefield", "B"),
        ("wide field imaging", "B"),
        ("battery", "C"),
        ("G.P.S.", "C"),
        ("global positioning system", "C"),
        ("cafe", "E"),
    ],
)
def test_search_matches_spelling_variants(query, name):
    best = to_records(call("CML_SIMILAR", SYNTHETIC_TABLE, query))[0]
    assert list(best) == ["Name", "Similarity", "Matched words"]
    assert best["Name"] == name


def test_similarity_matches_scikit_learn_tfidf_cosine():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(NOUNS, 5)) for _ in range(40)]
    table = [["Name", "Cost", "Description"], *([f"P{i}", 10.0 + i, text] for i, text in enumerate(texts))]
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), binary=True)
    cosines = (
        (vectorizer.fit_transform(texts) @ vectorizer.transform(["laser pump tank"]).T).toarray().ravel()
    )
    matches = to_records(call("CML_SIMILAR", table, "laser pump tank", 8))
    assert [row["Similarity"] for row in matches] == pytest.approx(np.sort(cosines)[::-1][:8])
    assert [row["Similarity"] for row in matches] == pytest.approx(
        [cosines[int(row["Cost"]) - 10] for row in matches]
    )


def test_many_searches_build_one_index(monkeypatch):
    index_sizes, index = [], analogies.DescriptionIndex
    monkeypatch.setattr(
        analogies, "DescriptionIndex", lambda texts: index_sizes.append(len(texts)) or index(texts)
    )
    table = [["Name", "Description"], *([f"P{i}", f"{NOUNS[i % 12]} with unit{i}"] for i in range(10_000))]
    assert [to_records(call("CML_SIMILAR", table, f"unit{i}"))[0]["Name"] for i in (7, 9_999)] == [
        "P7",
        "P9999",
    ]
    assert index_sizes == [10_000]


def test_keywords_recover_the_simulated_words_with_least_squares_effects():
    table = simulate_described_programs(150, 0)
    matches = {row["Word"][:8]: row for row in to_records(call("CML_KEYWORDS", table))}
    assert set(matches) == {"cryogeni", "heritage"}
    flags = [[*row[:4], *(float(word in row[4].lower()) for word in matches)] for row in table[1:]]
    model = call("CML_OLS_FIT", [[*table[0][:4], *matches], *flags], "power")
    for column_index, (word, row) in enumerate(matches.items(), 4):
        assert row["Effect"] == pytest.approx(call("CML_COEF", model, word) - 1)
        assert row["Count"] == sum(flag[column_index] for flag in flags)
    assert matches["cryogeni"]["Effect"] == pytest.approx(1, abs=0.2)


def test_shuffled_descriptions_give_few_false_positive_keywords():
    assert (
        sum(
            len(to_records(call("CML_KEYWORDS", simulate_described_programs(80, seed, shuffled=True))))
            for seed in range(20)
        )
        <= 3
    )


@pytest.mark.parametrize("method", ["OLS", "RIDGE", "SVR", "FOREST", "AUTO"])
def test_descriptions_drive_the_estimate(method):
    table = simulate_described_programs(120, 1)
    with_text = assert_no_error(call("CML_FIT", table, method, "form=power; text=Description"))
    without = call("CML_FIT", [row[:4] for row in table], method, "form=power")
    assert call("CML_SCORE", with_text, "typical miss") < 0.85 * call("CML_SCORE", without, "typical miss")
    cases = [table[0][1:], [400, 50, "LEO", "a cryogenics tank"], [400, 50, "LEO", "a tank"]]
    [[cryogenic], [plain]] = call("CML_PREDICT", with_text, cases)
    assert cryogenic > 1.3 * plain


def test_words_are_learned_inside_each_fold():
    """The only two rows with the word are both test rows, so the fold cannot know it."""
    header, *rows = simulate_programs(40, noise_sd=0.05)
    table = [[*header, "Description", "Set"]]
    table += [[row[0] * 10, *row[1:], "golden mast", "test"] for row in rows[:2]]
    table += [[*row, "plain mast", "train"] for row in rows[2:]]
    model = call("CML_OLS_FIT", table, "power", "text=Description; test=Set")
    assert "mentions" in call("CML_EQUATION", model)
    assert call("CML_SCORE", model, "typical miss") == pytest.approx(9, rel=0.2)
