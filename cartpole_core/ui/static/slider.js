// A slider whose value can be typed and reset. Until the server has taken the last edit, what it sends is old.
const sliders = new WeakMap();
const MARKUP = `<div class="lab-slider-top"><label></label>
  <span class="lab-help" tabindex="0" role="img">?</span><span class="lab-tip" role="tooltip"></span>
  <button type="button">↺</button><input type="text" inputmode="decimal" spellcheck="false" autocomplete="off"></div>
  <input type="range" min="0"><p role="alert"></p>`;

class Slider {
  constructor(parent) {
    this.root = Object.assign(document.createElement("div"), { className: "lab-slider", innerHTML: MARKUP });
    const parts = { label: "label", help: ".lab-help", tip: ".lab-tip", reset: "button", field: "[type=text]", range: "[type=range]", refusal: "p" };
    for (const [name, selector] of Object.entries(parts)) this[name] = this.root.querySelector(selector);
    this.range.oninput = () => { this.isMoving = true; this.show(this.stops[this.range.value]); };
    this.range.onchange = () => this.edit(this.stops[this.range.value]);
    this.range.onpointerup = this.range.onblur = () => { this.isMoving = false; };
    this.field.onfocus = () => this.field.select();
    this.field.oninput = () => { this.isTyping = true; };
    this.field.onchange = () => this.edit(this.field.value);
    this.field.onblur = () => { this.isTyping = false; };
    this.reset.onclick = () => { this.edit(this.data.usual); this.range.focus(); };
    parent.append(this.root);
  }

  edit(text) {
    Object.assign(this, { isMoving: false, isTyping: false, turn: Math.random().toString(36) });
    this.show(text);
    this.send("edit", { text, turn: this.turn });
  }

  show(text) {
    const place = this.stops.indexOf(text);
    this.field.value = this.range.ariaValueText = text;
    this.field.style.width = `${Math.max(text.length, 4) + 2}ch`;
    this.reset.hidden = text === this.data.usual;
    if (place >= 0) this.range.value = place;
    this.range.style.setProperty("--filled", `${100 * this.range.value / (this.range.max || 1)}%`);
  }

  receive(data) {
    this.data = data;
    this.label.textContent = this.range.ariaLabel = data.label;
    this.field.ariaLabel = `Type ${data.label}`;
    this.tip.textContent = this.help.ariaLabel = data.help;
    this.reset.title = this.reset.ariaLabel = `Reset to ${data.usual}`;
    if (this.isMoving || this.isTyping || (this.turn && data.turn !== this.turn)) return;
    Object.assign(this, { turn: null, stops: data.stops });
    Object.assign(this.range, { hidden: !data.stops.length, max: data.stops.length - 1 });
    this.refusal.textContent = data.refusal;
    this.show(data.value);
  }
}

export default function ({ parentElement, data, setStateValue }) {
  if (!sliders.has(parentElement)) sliders.set(parentElement, new Slider(parentElement));
  Object.assign(sliders.get(parentElement), { send: setStateValue }).receive(data);
}
