// The values that the page holds, and how they are painted.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const data = JSON.parse(byId("data").textContent);
const [width, height] = data.size;
const area = width * height;

const STRETCHES = {
  linear: (share) => share,
  "square root": Math.sqrt,
  asinh: (share) => Math.asinh(10 * share) / Math.asinh(10),
  log: (share) => Math.log1p(1000 * share) / Math.log1p(1000),
};

// Undoes `_packed` in page.py.
async function unpacked(text) {
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  const shuffled = new Uint8Array(await new Response(stream).arrayBuffer());
  const [bytes, count] = [new Uint8Array(shuffled.length), shuffled.length / 4];
  for (let byte = 0; byte < 4; byte++) {
    for (let i = 0; i < count; i++) bytes[4 * i + byte] = shuffled[byte * count + i];
  }
  return new Float32Array(bytes.buffer);
}

const layers = new Map();
for (const layer of data.layers) {
  layers.set(layer.name, { ...layer, values: await unpacked(layer.values), map: data.maps[layer.map] });
}

const valueAt = (layer, channel, pixel) =>
  layer.offsets[channel] + layer.units[channel] * layer.values[channel * area + pixel];

// `colourAt` fills in a pixel's red, green and blue, and says whether it has any.
function paint(canvas, colourAt) {
  const [image, colour] = [new ImageData(width, height), [0, 0, 0]];
  for (let pixel = 0; pixel < area; pixel++) {
    if (!colourAt(pixel, colour.fill(0))) continue;
    for (let band = 0; band < 3; band++) image.data[4 * pixel + band] = colour[band];
    image.data[4 * pixel + 3] = 255;
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
}

// Each of `lights` is a channel, its colour, and the values shown as black and as that colour.
function paintPicture(canvas, layer, lights, stretch) {
  paint(canvas, (pixel, colour) => {
    let known = false;
    for (const { channel, tint, low, high } of lights) {
      const value = valueAt(layer, channel, pixel);
      if (Number.isNaN(value)) continue;
      const level = 255 * stretch(clamp((value - low) / (high - low), 0, 1));
      for (let band = 0; band < 3; band++) colour[band] += level * tint[band];
      known = true;
    }
    return known;
  });
}

function paintMap(canvas, layer, channel) {
  const { colours, limits } = layer.map;
  const [low, high] = limits[channel];
  paint(canvas, (pixel, colour) => {
    const share = clamp((valueAt(layer, channel, pixel) - low) / (high - low), 0, 1);
    if (Number.isNaN(share)) return false;
    const place = share * (colours.length - 1);
    const below = Math.min(Math.floor(place), colours.length - 2);
    for (let band = 0; band < 3; band++) {
      const [from, to] = [colours[below][band], colours[below + 1][band]];
      colour[band] = from + (to - from) * (place - below);
    }
    return true;
  });
}

// With so many significant digits beyond those that `offset` takes up.
function formatted(value, digits = 3, offset = 0) {
  if (Number.isNaN(value)) return "gap";
  const more = Math.max(Math.ceil(Math.log10(Math.abs(value / (value - offset)))), 0) || 0;
  return String(Number(value.toPrecision(Math.min(digits + more, 15))));
}
