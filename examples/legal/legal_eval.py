from evalkit.benchmarks import Benchmark, corpus_of
from evalkit.records import Case, Document, Gold, Metric, Question, Reply, Score
from evalkit.scoring import Scorer
from evalkit.systems import System


class Clauses(Benchmark):
    separator: str = "\t"  # each field is a validated config key

    def rows(self):
        return [line.split(self.separator) for line in self.path.read_text(encoding="utf-8").splitlines()]

    def cases(self, loading):
        return [Case(Question(str(n), row[0]), Gold((row[1],))) for n, row in enumerate(self.rows())]

    def corpus(self, cases, loading):
        return corpus_of(Document(str(n), row[2]) for n, row in enumerate(self.rows()))


class AlwaysDeclines(System):
    async def answer(self, question, turn):
        return Reply("Not answerable")


class Brevity(Scorer):
    most_words: int = 50

    def metrics(self):
        return {"brief": Metric()}

    def score(self, case, reply):
        words = len(reply.text.split())
        return {"brief": Score(float(words <= self.most_words), f"It has {words} words.")}
