"""Groups: the sources that are linked, however indirectly, and must share a split."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from .read import Corpus
from .spelling import shared_value

Link = tuple[str, str]  # a column, or "sound", and the value that is shared


class Groups:
    def __init__(self, corpus: Corpus) -> None:
        sources = corpus.sources
        self._leader = {name: name for name in sources["source_id"]}
        self._links: dict[str, list[Link]] = defaultdict(list)
        self._holders: dict[Link, list[str]] = defaultdict(list)
        for column in corpus.recipe["split"]["group_by"]:
            values = [shared_value(column, cell) for cell in sources[column].tolist()]
            if column == "prompt_path":
                values = [path and str(corpus.resolve(path)) for path in values]
            pairs = list(zip(sources["source_id"], values, strict=True))
            # A source that served as a prompt belongs with the utterances cloned from it.
            if own := {"prompt_id": "source_id", "prompt_path": "file"}.get(column):
                used = set(values)
                pairs += [pair for pair in zip(sources["source_id"], sources[own], strict=True) if pair[1] in used]
            for source, value in pairs:
                if value:
                    self.link([source], (column, value))

    def link(self, sources: Iterable[str], link: Link) -> None:
        for source in sources:
            self._links[source].append(link)
            self._holders[link].append(source)
            first, second = sorted((self.of(source), self.of(self._holders[link][0])))
            self._leader[second] = first

    def of(self, source: str) -> str:
        """The group's id, which is its smallest source_id."""
        while (leader := self._leader[source]) != source:
            self._leader[source] = self._leader[leader]
            source = leader
        return source

    def members(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for source in sorted(self._leader):
            members[self.of(source)].append(source)
        return members

    def chain(self, start: str, goal: str) -> list[tuple[Link, str]]:
        """The shortest way from one source to another of its group, as (link, next source) steps."""
        came: dict[str, tuple[str, Link]] = {}
        queue, crossed = deque([start]), set()
        while queue:
            source = queue.popleft()
            for link in self._links[source]:
                for other in self._holders[link] if link not in crossed else ():
                    if other != start and other not in came:
                        came[other] = source, link
                        queue.append(other)
                crossed.add(link)
        steps = []
        while goal != start:
            steps.append((came[goal][1], goal))
            goal = came[goal][0]
        return steps[::-1]

    def main_link(self, members: Iterable[str]) -> str:
        """The column that does most to join these sources."""
        links = {link for source in members for link in self._links[source]}
        joins: Counter[str] = Counter()
        for link in sorted(links):
            joins[link[0]] += len(self._holders[link]) - 1
        return joins.most_common(1)[0][0]
