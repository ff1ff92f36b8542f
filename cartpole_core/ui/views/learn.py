"""The Learn page: the lesson that is open, or the challenges."""

from cartpole_core.course.syllabus import Lesson, all_lessons
from cartpole_core.ui.views.view import Address, View

CHALLENGES = "challenges"


class LearnView(View):
    def __init__(self) -> None:
        super().__init__()
        self.key = next(iter(all_lessons()))

    @property
    def lesson(self) -> Lesson | None:
        """None on the list of challenges."""
        return all_lessons().get(self.key)

    @staticmethod
    def titles() -> dict[str, str]:
        return {key: each.title for key, each in all_lessons().items()} | {CHALLENGES: "Challenges"}

    @property
    def subject(self) -> str:
        return self.key

    def address(self) -> Address:
        return {"lesson": self.key}

    def adopt(self, address: Address) -> None:
        self.go_to(address.get("lesson", self.key))

    def go_to(self, key: str) -> None:
        if key in self.titles():
            self.key, self.problems = key, []
        else:
            self.problems = [f"There is no lesson called {key[:40]!r}."]
