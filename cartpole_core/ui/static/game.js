// Sends a person's pushes to the server, which does the physics and the drawing.
const games = new WeakMap();
const KEYS = { ArrowLeft: "left", ArrowRight: "right" };

class Game {
  constructor(parent) {
    this.screen = makeScreen();
    this.caption = element("div", { className: "caption", role: "status" });
    // A mouse or finger acts as it goes down; a click with no pointer comes from the keyboard.
    const button = (side, text) => element("button", {
      type: "button", className: "wide",
      onpointerdown: () => this.press(side),
      onclick: ({ detail }) => detail === 0 && this.press(side),
    }, text);
    this.buttons = { left: button("left", "← Push left"), right: button("right", "Push right →") };
    this.root = element("div", { className: "player" }, element("div", { className: "card" }, this.screen.box),
      element("div", { className: "controls" }, this.buttons.left, this.buttons.right), this.caption);
    parent.append(this.root);
    this.onKey = (event) => {
      const isChoosing = event.target.matches?.("[role=combobox][aria-expanded=true]");
      const side = KEYS[event.key], isNew = event.key?.toLowerCase() === "n";
      if (!(side || isNew) || isChoosing || event.altKey || event.metaKey || event.ctrlKey) return;
      event.preventDefault();
      event.stopPropagation();
      if (!event.repeat) side ? this.press(side) : this.send("again", { at: Date.now() });
    };
    window.addEventListener("keydown", this.onKey, true);
  }

  receive(data) {
    const isNew = data.address !== this.data?.address;
    if (isNew || data.pace !== this.data.pace) this.stopClock();
    this.data = data;
    this.root.dataset.pace = data.pace;
    if (isNew) {
      Object.assign(this, { state: null, presses: [], isWaiting: false, requests: Promise.resolve() });
      this.request("");
    }
    this.describe();
  }

  stopClock() {
    this.clock = clearInterval(this.clock);
  }

  // Presses wait in line, so each gets a step of its own. With none waiting, the last one repeats.
  press(side) {
    if (this.state?.ending) return;
    if (!this.data.pace) return this.request(side);
    this.presses.push(side);
    if (this.clock) return;
    // On a busy server the game slows down. Steps that piled up would land before the next press.
    const tick = async () => {
      if (this.isWaiting) return;
      this.isWaiting = true;
      await this.request(this.last = this.presses.shift() ?? this.last);
      this.isWaiting = false;
    };
    this.clock = setInterval(tick, 1000 / this.data.pace);
    tick();
  }

  request(side) {
    const { address } = this.data;
    return this.requests = this.requests.then(async () => {
      if (address !== this.data.address || this.state?.ending) return;
      const state = await (await fetch(`${address}?push=${side}`, { method: "POST" })).json();
      if (state.error) throw new Error(state.error);
      loadSheet(state.sheet);
      await state.sheet.image.decode();
      if (address === this.data.address) this.show(state);
    }).catch(() => {
      this.stopClock();
      setText(this.caption, "The server has lost this game. Press New game.");
    });
  }

  show(state) {
    this.state = state;
    drawSprite(this.screen.canvas, state.sheet, 0, this.data.scenery);
    this.root.dataset.score = state.score;
    this.describe();
    if (state.ending) {
      this.stopClock();
      this.send("over", { score: state.score });
    }
  }

  describe() {
    const { state, data, screen } = this;
    if (!state) return;
    setText(screen.label, `You: ${state.score}${data.scenery.goal ? ` of ${state.steps} steps on the goal` : ""}`);
    setText(screen.score, `The agent, from this start: ${data.agent_score}`);
    setText(screen.ending, state.ending ?? "");
    screen.ending.classList.toggle("good", state.passed);
    for (const [side, button] of Object.entries(this.buttons)) {
      button.disabled = Boolean(state.ending);
      button.classList.toggle("hinted", data.hint && !state.ending && side === state.hint);
    }
    const start = this.clock || (state.steps && !data.pace) ? "" : "Press ← or → to start. ";
    setText(this.caption, state.ending ? "" : start + (data.hint ? `The agent would push ${state.hint}.` : " "));
  }

  remove() {
    this.stopClock();
    window.removeEventListener("keydown", this.onKey, true);
    this.root.remove();
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  if (!games.has(parentElement)) games.set(parentElement, new Game(parentElement));
  const game = Object.assign(games.get(parentElement), { send: setTriggerValue });
  game.receive(data);
  return () => {
    if (parentElement.isConnected) return; // Streamlit also calls this for an update that the next one overtook.
    game.remove();
    games.delete(parentElement);
  };
}
