// A canvas that shows Gymnasium's frames from the server's sprite sheets. There is no physics here.
const WIDTH = 600, ROWS = 260, TRACK_ROW = 299;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function makeScreen() {
  const canvas = element("canvas", { width: WIDTH, height: ROWS, role: "img", ariaLabel: "The cart and pole" });
  const [label, score, ending] = ["label", "score", "ending"].map((className) => element("span", { className }));
  const box = element("div", { className: "screen" }, element("div", { className: "top" }, label, score), canvas, ending);
  return { box, canvas, label, score, ending };
}

function loadSheet(sheet) {
  if (!sheet.image) {
    sheet.image = new Image();
    sheet.image.onerror = () => setTimeout(() => { sheet.image = null; }, 1000);
    sheet.image.src = sheet.url;
  }
  return sheet.image.complete && sheet.image.naturalWidth > 0;
}

// Sprite 0 is the empty scene, which looks the same in every column.
function drawSprite(canvas, sheet, index, { track_ends: trackEnds, goal, top_row: topRow }) {
  const pen = canvas.getContext("2d"), { image, width, height } = sheet, top = sheet.top - topRow;
  pen.imageSmoothingEnabled = false;
  pen.fillStyle = "white";
  pen.fillRect(0, 0, WIDTH, ROWS);
  pen.drawImage(image, 0, 0, 1, height, 0, top, WIDTH, height);
  pen.drawImage(image, 0, (index + 1) * height, width, height, sheet.lefts[index], top, width, height);
  pen.fillStyle = "#e5484d";
  for (const end of trackEnds) pen.fillRect(end - 2, TRACK_ROW - topRow - 8, 4, 17);
  if (!goal) return;
  pen.fillStyle = goal.colour;
  pen.beginPath();
  for (const [column, row] of goal.corners) pen.lineTo(column + (goal.follows_cart ? sheet.carts[index] : 0), row - topRow);
  pen.fill();
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
