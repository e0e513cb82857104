// Pan and zoom, which all views share, and the divider.

const views = [...document.querySelectorAll(".view")];
const pair = byId("pair");
const slider = byId("slider");

// Every view has the same shape and shows the same region: its centre and width, in image pixels.
const aspect = clamp(width / height, 1, 2.5);
const widest = Math.max(width, height * aspect);
const region = { x: width / 2, y: height / 2, span: widest };
let split = 50;

function draw() {
  const inside = (centre, span, size) =>
    span >= size ? size / 2 : clamp(centre, span / 2, size - span / 2);
  region.x = inside(region.x, region.span, width);
  region.y = inside(region.y, region.span / aspect, height);
  for (const view of views) {
    const box = view.getBoundingClientRect();
    const scale = box.width / region.span;
    for (const image of view.querySelectorAll("canvas, svg")) {
      Object.assign(image.style, {
        width: `${width * scale}px`,
        height: `${height * scale}px`,
        left: `${box.width / 2 - region.x * scale}px`,
        top: `${box.height / 2 - region.y * scale}px`,
        // Dropping pixels from a reduced picture would invent patterns.
        imageRendering: scale * devicePixelRatio < 1 ? "auto" : "",
      });
    }
  }
  document.body.classList.toggle("zoomed", region.span < widest);
  byId("zoom").textContent = `${Math.round((100 * pair.clientWidth) / region.span)}%`;
}

// The column and row under the pointer.
function pixelUnder(view, event) {
  const [dx, dy] = offset(view, event);
  return [Math.floor(region.x + dx * region.span), Math.floor(region.y + dy * region.span)];
}

// Keep in place the point that lies (dx, dy) view widths from the centre.
function zoom(factor, dx = 0, dy = 0) {
  const span = clamp(region.span / factor, Math.min(8, widest), widest);
  region.x += dx * (region.span - span);
  region.y += dy * (region.span - span);
  region.span = span;
  draw();
}

function pan(dx, dy) {
  region.x += dx * region.span;
  region.y += dy * region.span;
  draw();
}

function offset(view, event) {
  const box = view.getBoundingClientRect();
  const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
  return [(event.clientX - x) / box.width, (event.clientY - y) / box.width];
}

function moveSlider(percent) {
  split = clamp(percent, 0, 100);
  pair.style.setProperty("--split", `${split}%`);
  slider.setAttribute("aria-valuenow", Math.round(split));
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };

function makeMovable(view) {
  const pointers = new Map();
  view.onpointerdown = (event) => {
    view.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, offset(view, event));
  };
  view.onlostpointercapture = (event) => pointers.delete(event.pointerId);
  view.onpointermove = (event) => {
    const [from, to] = [pointers.get(event.pointerId), offset(view, event)];
    if (!from) return;
    pointers.set(event.pointerId, to);
    const other = [...pointers.values()].find((point) => point !== to);
    const apart = ([x, y]) => Math.hypot(x - other[0], y - other[1]) + 1e-6;
    if (other) zoom(apart(to) / apart(from), ...other);
    else pan(from[0] - to[0], from[1] - to[1]);
  };
  view.onwheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    zoom(2 ** (-pixels / 300), ...offset(view, event));
  };
  view.ondblclick = (event) => zoom(2, ...offset(view, event));
  view.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    if (arrow && event.target === slider) moveSlider(split + 5 * arrow[0]);
    else if (arrow) pan(arrow[0] / 10, arrow[1] / 10);
    else if (event.key in ZOOM_KEYS) zoom(ZOOM_KEYS[event.key]);
    else return;
    event.preventDefault();
  };
}

views.forEach(makeMovable);
slider.onpointerdown = (event) => {
  event.stopPropagation();
  slider.setPointerCapture(event.pointerId);
};
slider.onpointermove = (event) => {
  if (slider.hasPointerCapture(event.pointerId)) moveSlider(50 + 100 * offset(pair, event)[0]);
};
byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(0.5);
byId("fit").onclick = () => zoom(0);

document.body.style.setProperty("--aspect", aspect);
byId("outline").setAttribute("viewBox", `0 0 ${width} ${height}`);
moveSlider(split);
draw();
new ResizeObserver(draw).observe(pair);
