"""The Learn page: the lesson that is open."""

from cartpole_core.course.syllabus import Lesson, all_lessons
from cartpole_core.ui.views.view import Address, View


class LearnView(View):
    def __init__(self) -> None:
        super().__init__()
        self.key = next(iter(all_lessons()))

    @property
    def lesson(self) -> Lesson:
        return all_lessons()[self.key]

    def address(self) -> Address:
        return {"lesson": self.key}

    def adopt(self, address: Address) -> None:
        self.go_to(address.get("lesson", self.key))

    def go_to(self, key: str) -> None:
        if key in all_lessons():
            self.key, self.problems = key, []
        else:
            self.problems = [f"There is no lesson called {key[:40]!r}."]
