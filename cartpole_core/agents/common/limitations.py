"""Why several agents cannot do a task. The page says so before they try."""

LINEAR_RULE = {
    "swing-up": "A linear rule cannot swing the pole up and hold it: pumping and catching need different pushes, "
    "and one straight border cannot give both."
}

COARSE_CELLS = dict.fromkeys(
    ("park", "swing-up"), "Its cells are too coarse to hold a narrow goal. It gets part of the way, and seldom passes."
)
