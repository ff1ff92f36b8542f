// Plays up to four recorded episodes in step, at Gymnasium's 50 frames a second.
const players = new WeakMap();
const FPS = 50, REST_MILLISECONDS = 900, LONGEST_WAIT_MILLISECONDS = 2000, STEPS_A_SLICE = 6;
const ICONS = {
  play: "M8 5v14l11-7z",
  pause: "M6 5h4v14H6zm8 0h4v14h-4z",
  back: "M7 6h2v12H7zm3 6 8 6V6z",
  forward: "M15 6h2v12h-2zM6 18l8-6-8-6z",
};

function setIcon(button, icon, label) {
  if (button.title === label) return button;
  button.innerHTML = `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${ICONS[icon]}"/></svg>`;
  return Object.assign(button, { title: label, ariaLabel: label });
}

class Player {
  constructor(parent, firstSpeed) {
    const button = (onclick, text = "") => element("button", { type: "button", onclick }, text);
    this.toggle = button(() => this.setPlaying(!this.isPlaying));
    this.scrub = element("input", { type: "range", min: 0, ariaLabel: "Step", oninput: () => this.seek(+this.scrub.value) });
    const speeds = [0.1, 0.25, 0.5, 1, 2, 4].map((speed) => new Option(`${speed}×`, speed, false, speed === firstSpeed));
    this.speed = element("select", { title: "Speed", ariaLabel: "Speed" }, ...speeds);
    const shove = (direction) => () => this.send("shove", { step: this.shown ?? this.frame, direction });
    this.shoves = [button(shove(-1), "← Shove the pole left"), button(shove(1), "Shove the pole right →")];
    this.grid = element("div", { className: "grid" });
    this.caption = element("div", { className: "caption" });
    this.root = element("div", { className: "player" }, this.grid, this.caption,
      element("div", { className: "controls" }, this.toggle,
        setIcon(button(() => this.seek(this.frame - 1)), "back", "One step back"),
        setIcon(button(() => this.seek(this.frame + 1)), "forward", "One step forward"),
        this.scrub, this.speed, this.shoveBar = element("div", { className: "controls shoves" }, ...this.shoves)));
    this.root.onkeydown = (event) => event.stopPropagation();
    parent.append(this.root);
    this.onSeek = ({ detail }) => this.seek(detail);
    window.addEventListener("lab-seek", this.onSeek);
    this.isPlaying = !matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.animation = requestAnimationFrame((now) => this.tick(now));
  }

  get frame() { return Math.floor(this.position); }

  receive(data) {
    this.shoveBar.hidden = !data.can_shove;
    if (data.id === this.data?.id) {
      data.clips.forEach((clip, index) => { clip.sheets = this.data.clips[index].sheets; }); // with their pictures
      Object.assign(this, { data, next: null, shown: null });
    }
    // A newer checkpoint of the same choice waits a while for the episode on screen to end.
    else if (data.choice === this.data?.choice) Object.assign(this, { next: data, waitingSince: this.next ? this.waitingSince : performance.now() });
    else {
      if (this.data) this.isPlaying = true;
      this.start(data);
    }
    this.showMaps();
  }

  // A waiting checkpoint's map shows at once, under its own name, so that learning can be watched as it happens.
  showMaps() {
    (this.next ?? this.data).clips.forEach((clip, index) => this.maps[index].set(clip.map, this.next ? `: ${clip.label}` : ""));
  }

  start(data) {
    Object.assign(this, { data, next: null, shown: null, restUntil: null });
    this.last = Math.max(...data.clips.map((clip) => clip.length));
    this.position = Math.min(data.start_at, this.last);
    this.scrub.max = this.last;
    if (this.screens?.length !== data.clips.length) {
      this.screens = data.clips.map(makeScreen);
      this.maps = data.clips.map(() => new MapPanel());
      this.grid.replaceChildren(...this.screens.map(({ box }, index) => element("div", { className: "card" }, box, this.maps[index].box)));
      this.grid.classList.toggle("several", data.clips.length > 1);
    }
    this.screens.forEach(({ label, box }, index) => {
      setText(label, label.title = data.clips[index].label);
      box.parentElement.style.borderTop = data.clips[index].colour && `4px solid ${data.clips[index].colour}`;
    });
    this.showMaps();
  }

  setPlaying(isPlaying) {
    if (isPlaying && this.frame >= this.last) this.start(this.next ?? { ...this.data, start_at: 0 });
    this.isPlaying = isPlaying;
  }

  seek(frame) {
    Object.assign(this, { isPlaying: false, restUntil: null, position: Math.min(Math.max(frame, 0), this.last) });
  }

  // Returns whether the frame's pictures are here, and asks for those that come next.
  load(frame) {
    return this.data.clips.map((clip) => {
      const sheet = Math.floor(Math.min(frame, clip.length) / this.data.frames_a_sheet);
      const isHere = loadSheet(clip.sheets[sheet]);
      if (isHere) clip.sheets.slice(sheet + 1, sheet + 2 + Math.ceil(this.speed.value)).forEach(loadSheet);
      return isHere;
    }).every(Boolean);
  }

  advance(now, seconds) {
    if (this.shown === null) return;
    if (this.next && now - this.waitingSince > LONGEST_WAIT_MILLISECONDS) {
      this.start(this.next);
    } else if (this.frame < this.last) {
      const position = Math.min(this.position + seconds * FPS * this.speed.value, this.last);
      if (this.load(Math.floor(position))) this.position = position;
    } else if (!this.data.loop && !this.next) {
      this.isPlaying = false;
    } else if (now >= (this.restUntil ??= now + REST_MILLISECONDS)) {
      this.start(this.next ?? this.data);
    }
  }

  tick(now) {
    this.animation = requestAnimationFrame((later) => this.tick(later));
    const seconds = Math.min((now - (this.then ?? now)) / 1000, 0.1);
    this.then = now;
    if (this.isPlaying) this.advance(now, seconds);
    setIcon(this.toggle, ...(this.isPlaying ? ["pause", "Pause the replay"] : ["play", "Play the replay"]));
    if (this.frame !== this.shown && this.load(this.frame)) this.show(this.frame);
    const stride = this.isPlaying ? Math.ceil(STEPS_A_SLICE * this.speed.value) : 0;
    for (const map of this.maps) map.follow(this.next ? null : this.shown ?? 0, stride);
  }

  show(frame) {
    this.data.clips.forEach((clip, index) => {
      const screen = this.screens[index], step = Math.min(frame, clip.length), size = this.data.frames_a_sheet;
      drawSprite(screen.canvas, clip.sheets[Math.floor(step / size)], step % size, clip.scenery);
      setText(screen.score, `${clip.scores ? `score ${clip.scores[step]} · ` : ""}step ${step} of ${clip.length}`);
      setText(screen.ending, step === clip.length ? clip.ending : "");
      screen.ending.classList.toggle("good", clip.passed);
    });
    for (const button of this.shoves) {
      button.disabled = frame >= this.last;
      button.title = button.disabled ? "The episode is over. Go back to shove." : "";
    }
    setText(this.caption, this.data.captions[frame] ?? "");
    this.shown = this.scrub.value = this.root.dataset.frame = window.labFrame = frame;
    window.dispatchEvent(new CustomEvent("lab-frame", { detail: frame }));
  }

  remove() {
    cancelAnimationFrame(this.animation);
    window.removeEventListener("lab-seek", this.onSeek);
    this.root.remove();
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  if (!players.has(parentElement)) players.set(parentElement, new Player(parentElement, data.speed));
  const player = Object.assign(players.get(parentElement), { send: setTriggerValue });
  player.receive(data);
  return () => {
    if (parentElement.isConnected) return; // Streamlit also calls this for an update that the next one overtook.
    player.remove();
    players.delete(parentElement);
  };
}
