// One frame of an input or a result. Its tiles hold values, so a new palette or span needs nothing from the server.

import { constants, json, request } from "./api.js";

const TILE = constants.tile;
const MOST_TILES = 160;
const MOST_REQUESTS = 4; // A browser has six connections, and the readings need one.

const tiles = new Map(); // By address, the one last drawn last.
const loading = new Map();

export class Picture {
  static async open(key, frame, signal) {
    const address = `films/${key}/${frame}`;
    return new Picture(key, address, await json("GET", address, null, { signal }));
  }

  constructor(key, address, facts) {
    Object.assign(this, { key, address, facts, scale: facts.scale ?? 1 });
  }

  /** The tiles that cover `area`, given in input pixels, at the coarsest level that is sharp at this zoom. */
  covering(area, zoom, level = this.levelFor(zoom)) {
    const side = (TILE * 2 ** level) / this.scale;
    const range = (from, to, size) => {
      const first = Math.max(Math.floor(from / side), 0);
      const count = Math.ceil(Math.min(to, size / this.scale) / side - 1e-9) - first;
      return Array.from({ length: Math.max(count, 0) }, (_, index) => first + index);
    };
    const columns = range(area.left, area.right, this.facts.width);
    return range(area.top, area.bottom, this.facts.height).flatMap((row) =>
      columns.map((column) => this.place(level, column, row)),
    );
  }

  levelFor(zoom) {
    return Math.min(Math.max(Math.floor(Math.log2(this.scale / zoom) + 0.3), 0), this.facts.levels - 1);
  }

  /** Where a tile lies. `step` is the side of its pixels, in input pixels. */
  place(level, column, row) {
    const step = 2 ** level / this.scale;
    const size = (whole, index) => Math.min(Math.ceil(whole / 2 ** level) - index * TILE, TILE);
    const [width, height] = [size(this.facts.width, column), size(this.facts.height, row)];
    const address = `${this.address}/${level}/${column}/${row}`;
    return { address, level, column, row, step, width, height, left: column * TILE * step, top: row * TILE * step };
  }

  /** The tile itself if it has come, or else the finest coarser one that has. */
  best({ level, column, row }) {
    for (let up = 0; level + up < this.facts.levels; up++) {
      const { address } = this.place(level + up, column >> up, row >> up);
      const tile = tiles.get(address);
      if (tile) {
        tiles.delete(address);
        tiles.set(address, tile);
        return tile;
      }
    }
    return null;
  }

  load(place) {
    const { address } = place;
    if (!tiles.has(address) && !loading.has(address)) {
      const coming = request("GET", address).then(async (response) => {
        tiles.set(address, new Tile(place, await response.arrayBuffer(), this.facts.colour));
        if (tiles.size > MOST_TILES) tiles.delete(tiles.keys().next().value);
      });
      loading.set(
        address,
        coming.finally(() => loading.delete(address)),
      );
    }
    return loading.get(address);
  }

  /** As `load`, but only if a connection is free, so that a quick pan does not queue tiles that it has left behind. */
  want(place) {
    return loading.has(place.address) || loading.size < MOST_REQUESTS
      ? this.load(place)
      : Promise.race(loading.values());
  }

  /** The value of one of its own pixels, if that tile has come. */
  valueAt(x, y) {
    const tile = tiles.get(this.place(0, Math.floor(x / TILE), Math.floor(y / TILE)).address);
    return tile?.values?.[(y % TILE) * tile.place.width + (x % TILE)];
  }
}

class Tile {
  constructor(place, buffer, colour) {
    this.place = place;
    this.canvas = new OffscreenCanvas(place.width, place.height);
    if (colour) this.put(buffer);
    else this.values = new Float32Array(buffer);
  }

  put(buffer) {
    this.canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(buffer), this.place.width), 0, 0);
  }

  painted(look) {
    if (this.values && this.look !== look.name) {
      const { values } = this;
      const pixels = new Uint32Array(values.length);
      for (let index = 0; index < values.length; index++) {
        if (!Number.isNaN(values[index])) pixels[index] = look.packed[look.levelOf(values[index])];
      }
      this.put(pixels.buffer);
      this.look = look.name;
    }
    return this.canvas;
  }
}

/** A palette over a span. */
export class Look {
  constructor(palette, low, high) {
    Object.assign(this, { low, high, name: `${palette} ${low} ${high}`, colours: constants.palettes[palette] });
    this.gain = 255 / (high - low);
    this.packed = new Uint32Array(Uint8Array.from(this.colours.flatMap((colour) => [...colour, 255])).buffer);
  }

  levelOf(value) {
    const level = (value - this.low) * this.gain + 0.5;
    return level < 0 ? 0 : level > 255 ? 255 : level | 0;
  }
}
