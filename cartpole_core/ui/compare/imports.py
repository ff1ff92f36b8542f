"""The Import tab."""

from pathlib import PurePath

import streamlit as st

from cartpole_core.errors import QuestionError
from cartpole_core.experiments.recipes import GREEDY, JUDGE, SAMPLED
from cartpole_core.ui.compare.library import show_in_library
from cartpole_core.ui.session import session
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import action
from cartpole_core.world.task import TASKS

_QUESTIONS = {
    "column": "Which column holds the returns?",
    "step_column": "Which column holds the training steps?",
    "activation": "Which activation did it train with?",
    "network": "Which is the policy?",
}


def _options(files: int, has_model: bool) -> None:
    if has_model:
        with st.container(horizontal=True):
            st.selectbox("Test it on the task", TASKS, key="model task", filter_mode=None)
            st.selectbox(JUDGE.label, (GREEDY, SAMPLED), key="model judge", help=JUDGE.help, filter_mode=None)
    if files > 1 or not has_model:
        help = "Otherwise each run is its own experiment. Numbered monitor files that start together are one run."
        st.checkbox("These are seeds of one experiment", key="as seeds", help=help)


def import_panel() -> None:
    from cartpole_core.exchange.formats import is_model
    from cartpole_core.exchange.importing import File, Options, import_files

    state = st.session_state
    if model := state.pop("model to replay", None):
        session().compare.choose([model])
        st.switch_page("pages/replay.py", query_params={"id": model})
    uploads = st.file_uploader(
        "A **saved model** from Stable-Baselines3, PyTorch, Keras or ONNX; a **log** of returns, as TensorBoard's "
        "events, CSV, Excel, JSON or NumPy; or a **bundle** from CartPole Lab",
        accept_multiple_files=True,
        key=f"uploads {state.get('imports', 0)}",
        on_change=lambda: state.pop("questions", None),
    )
    files = [File(PurePath(each.name), each.getvalue()) for each in uploads]
    has_model = any(is_model(file.path, file.data) for file in files)
    if files:
        _options(len(files), has_model)
    questions: dict[str, QuestionError] = state.setdefault("questions", {})  # An answer can lead to another.
    for option, question in questions.items():
        layout.notice(question.reason, "warning")
        st.selectbox(_QUESTIONS[option], question.choices, None, key=option)

    def run() -> None:
        answers = {option: state.get(option) for option in questions}
        answers |= {"task": state["model task"], "judge": state["model judge"]} if has_model else {}
        try:
            imported = import_files(files, Options(state.get("as seeds", False), **answers))
        except QuestionError as error:
            if not error.choices:
                raise
            questions[error.option] = error
            return
        questions.clear()
        state.imports = state.get("imports", 0) + 1
        if [each.kind for each in imported] == ["model"]:
            state["model to replay"] = imported[0].id
        else:
            show_in_library([each.id for each in imported])

    action("Import", run, type="primary", disabled=not uploads)
