// Which layers and channel are shown, with what contrast, and the values under the pointer.

const [left, right, channelChoice] = ["left", "right", "channel"].map(byId);
const figures = [...document.querySelectorAll(".map")];
const rows = [...document.querySelectorAll("#scores tbody tr")];
const everyChannel = [...data.channels.keys()];
const adjustments = everyChannel.map(() => ({ black: 0, contrast: 0 }));
let mapChannel = 0;
let pointedAt = [width >> 1, height >> 1];

const isComposite = () => channelChoice.value === "all";
const shownChannels = () =>
  isComposite() ? everyChannel.filter((channel) => data.tints[channel].some(Boolean)) : [mapChannel];
// The chosen method's layer of each map.
const chosenMaps = () =>
  data.maps.map(({ title }) => layers.get(`${title}: ${layers.get(right.value).method}`));

function lights() {
  return shownChannels().map((channel) => {
    const [[least, most], { black, contrast }] = [data.ranges[channel], adjustments[channel]];
    const low = least + black * (most - least);
    const tint = isComposite() ? data.tints[channel] : [1, 1, 1];
    return { channel, tint, low, high: low + (most - least) / 2 ** contrast };
  });
}

function showPair() {
  const shown = lights();
  for (const [canvas, select] of [[byId("before"), left], [byId("after"), right]]) {
    const layer = layers.get(select.value);
    if (layer.map) paintMap(canvas, layer, mapChannel);
    else paintPicture(canvas, layer, shown, STRETCHES[byId("stretch").value]);
  }
  const ranges = shown.map(({ low, high }) => `${formatted(low, 3, high)} to ${formatted(high, 3, low)}`);
  byId("range").textContent = `Display range: ${[...new Set(ranges)].join(", ")} ${data.unit}.`;
}

function showMap(figure, layer, { title, limits }) {
  const [canvas, ticks] = [figure.querySelector("canvas"), figure.querySelectorAll(".ticks span")];
  const channel = everyChannel.length > 1 ? `, ${data.channels[mapChannel]}` : "";
  figure.querySelector("figcaption span").textContent = (layer?.name ?? title) + channel;
  canvas.hidden = figure.querySelector("button").disabled = !layer;
  if (layer) paintMap(canvas, layer, mapChannel);
  const [[low, high], [least, most]] = [limits[mapChannel], layer?.extremes[mapChannel] ?? [0, 0]];
  ticks[0].textContent = (least < low ? "≤ " : "") + formatted(low);
  ticks[1].textContent = data.unit;
  ticks[2].textContent = (most > high ? "≥ " : "") + formatted(high);
  figure.querySelector(".notes").textContent =
    least < low || most > high ? `The bar clips: values run from ${formatted(least)} to ${formatted(most)}.` : "";
}

function showValues() {
  const [x, y] = pointedAt;
  const channels = isComposite() ? shownChannels() : [mapChannel];
  const pictures = [...data.given, layers.get(left.value).method, layers.get(right.value).method];
  const listed = new Set([...pictures.map((name) => layers.get(name)), ...chosenMaps().filter(Boolean)]);
  const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const table = byId("readout");
  table.replaceChildren();
  table.insertRow().append(
    cell("th", `row ${data.corner[0] + y}, column ${data.corner[1] + x}`),
    ...channels.map((channel) => cell("th", everyChannel.length > 1 ? data.channels[channel] : data.unit)),
  );
  for (const layer of listed) {
    const text = (c) => formatted(valueAt(layer, c, y * width + x), layer.map ? 3 : 5, layer.offsets[c]);
    table.insertRow().append(cell("th", layer.name), ...channels.map((c) => cell("td", text(c))));
  }
}

function showAll() {
  if (!isComposite()) mapChannel = Number(channelChoice.value);
  for (const name of ["black", "contrast"]) byId(name).value = adjustments[mapChannel][name];
  showPair();
  chosenMaps().forEach((layer, i) => showMap(figures[i], layer, data.maps[i]));
  showValues();
  const { method } = layers.get(right.value);
  for (const row of rows) row.classList.toggle("chosen", row.cells[0].textContent === method);
}

function chooseRight(name) {
  right.value = name;
  showAll();
}

for (const name of layers.keys()) [left, right].forEach((select) => select.add(new Option(name)));
for (const name in STRETCHES) byId("stretch").add(new Option(name));
if (everyChannel.length > 1) channelChoice.add(new Option("channels together", "all"));
data.channels.forEach((name, channel) => channelChoice.add(new Option(name, channel)));
channelChoice.hidden = everyChannel.length === 1;
byId("outlining").hidden = !document.querySelector("#outline path").getAttribute("d");

for (const select of [left, right, channelChoice, byId("stretch")]) select.onchange = showAll;
for (const name of ["black", "contrast"]) {
  byId(name).oninput = ({ target }) => {
    for (const channel of shownChannels()) adjustments[channel][name] = target.valueAsNumber;
    showPair();
  };
}
byId("outlining").onchange = ({ target }) => byId("outline").toggleAttribute("hidden", !target.checked);
for (const row of rows) row.onclick = () => chooseRight(row.cells[0].textContent);
figures.forEach((figure, i) => {
  figure.querySelector("button").onclick = () => chooseRight(chosenMaps()[i].name);
});
for (const view of views) {
  for (const kind of ["pointermove", "pointerdown"]) {
    view.addEventListener(kind, (event) => {
      const [x, y] = pixelUnder(view, event);
      pointedAt = [clamp(x, 0, width - 1), clamp(y, 0, height - 1)];
      showValues();
    });
  }
}

chooseRight(data.result);
document.body.classList.add("ready");
