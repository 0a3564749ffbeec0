// Plays what viewer.py describes, on a plain canvas. Lengths are in millimetres, and z is up.
function addViewer({ time, focus, layers, solids, least, unknown }) {
  const element = document.currentScript.previousElementSibling;
  const [canvas, play, slider, clock, speed] = ["canvas", ".play", "input", "output", "select"].map((part) => element.querySelector(part));
  const pen = canvas.getContext("2d");
  const degree = Math.PI / 180;
  const view = { turn: 25 * degree, tilt: 12 * degree, zoom: 1, pointer: null };
  let frame = 0, now = time[0], playing = false, visible = true, last = null;

  const pointsOf = (layer, n) => {
    const flat = layer.positions[n];
    return Array.from({ length: flat.length / 3 }, (_, i) => flat[3 * i] === unknown ? null : flat.slice(3 * i, 3 * i + 3));
  };
  // The size of the scene: how far nearly all of it stays from the focus.
  const distances = focus.flatMap((centre, n) => n % 10 ? [] : layers.flatMap(
    (layer) => pointsOf(layer, n).filter(Boolean).map((p) => Math.hypot(...p.map((x, i) => x - centre[i]))),
  )).sort((a, b) => a - b);
  const reach = Math.max(least, distances[Math.floor(0.98 * distances.length)] ?? 1000, 50);

  // Triangles are filled pixel by pixel, the nearest winning, so that it looks the same with no graphics card.
  const sheet = document.createElement("canvas");
  function drawSolids(width, height, project) {
    const image = new ImageData(width, height), pixels = new Uint32Array(image.data.buffer);
    const nearest = new Float32Array(width * height);
    for (const { colour, poses, vertices, faces } of solids) {
      const m = poses[poses.length > 1 ? frame : 0], tint = [1, 3, 5].map((i) => parseInt(colour.slice(i, i + 2), 16));
      const points = Array.from({ length: vertices.length / 3 }, (_, i) => project([0, 4, 8].map(
        (row) => m[row] * vertices[3 * i] + m[row + 1] * vertices[3 * i + 1] + m[row + 2] * vertices[3 * i + 2] + m[row + 3],
      )));
      for (let f = 0; f < faces.length; f += 3) {
        const a = points[faces[f]], b = points[faces[f + 1]], c = points[faces[f + 2]];
        const area = (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
        if (!area) continue;
        const [u, v] = [b, c].map((p) => [p.across - a.across, p.rise - a.rise, p.depth - a.depth]);
        const normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
        const lit = -Math.sign(area) * (0.35 * normal[0] - 0.7 * normal[1] + 0.62 * normal[2]) / Math.hypot(...normal);
        const [red, green, blue] = tint.map((part) => Math.min(part * (0.78 + 0.36 * lit), 255));
        const paint = 255 << 24 | blue << 16 | green << 8 | red;
        const [left, right] = [Math.max(Math.ceil(Math.min(a.x, b.x, c.x)), 0), Math.min(Math.max(a.x, b.x, c.x), width - 1)];
        for (let y = Math.max(Math.ceil(Math.min(a.y, b.y, c.y)), 0); y <= Math.min(Math.max(a.y, b.y, c.y), height - 1); y++) {
          for (let x = left; x <= right; x++) {
            const ofB = ((x - a.x) * (c.y - a.y) - (y - a.y) * (c.x - a.x)) / area;
            const ofC = ((b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x)) / area;
            const size = a.size + ofB * (b.size - a.size) + ofC * (c.size - a.size), at = y * width + x;
            if (ofB < 0 || ofC < 0 || ofB + ofC > 1 || size <= nearest[at]) continue;
            nearest[at] = size;
            pixels[at] = paint;
          }
        }
      }
    }
    Object.assign(sheet, { width, height }).getContext("2d").putImageData(image, 0, 0);
    pen.drawImage(sheet, 0, 0);
  }

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.lineCap = "round";
    const centre = focus[frame], scale = view.zoom * 0.44 * Math.min(width, height) / reach;
    const project = (point) => {
      const [x, y, z] = point.map((value, i) => value - centre[i]);
      const across = x * Math.cos(view.turn) + y * Math.sin(view.turn), away = y * Math.cos(view.turn) - x * Math.sin(view.turn);
      const depth = away * Math.cos(view.tilt) - z * Math.sin(view.tilt), rise = z * Math.cos(view.tilt) + away * Math.sin(view.tilt);
      const size = scale / Math.max(1 + depth / (8 * reach), 0.2);
      return { x: width / 2 + across * size, y: height / 2 - rise * size, across, rise, depth, size };
    };
    const stroke = (colour, thickness, ...ends) => {
      Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
      pen.beginPath();
      for (const { x, y } of ends) pen.lineTo(x, y);
      pen.stroke();
    };

    const step = 10 ** Math.round(Math.log10(reach)) / 4, [x0, y0] = centre.map((x) => Math.round(x / step) * step);
    for (let n = -6 * step; n <= 6 * step; n += step) {
      stroke("#dfe4ea", 1, project([x0 + n, y0 - 6 * step, 0]), project([x0 + n, y0 + 6 * step, 0]));
      stroke("#dfe4ea", 1, project([x0 - 6 * step, y0 + n, 0]), project([x0 + 6 * step, y0 + n, 0]));
    }

    if (solids.length && width && height) drawSolids(width, height, project);

    const shapes = layers.flatMap((layer) => {
      const points = pointsOf(layer, frame).map((point) => point && project(point));
      return layer.kind === "points"
        ? points.map((a, i) => ({ layer, a, b: a, label: layer.labels[i] }))
        : points.flatMap((a, i) => i % 2 ? [] : [{ layer, a, b: points[i + 1] }]);
    }).filter(({ a, b }) => a && b).sort((p, q) => q.a.depth + q.b.depth - p.a.depth - p.b.depth);
    for (const { layer: { kind, colour, size }, a, b } of shapes) {
      const thickness = Math.max(size * a.size, 1);
      if (kind === "points") {
        pen.fillStyle = colour;
        pen.beginPath();
        pen.arc(a.x, a.y, thickness, 0, 2 * Math.PI);
        pen.fill();
        continue;
      }
      stroke(colour, thickness, a, b);
      if (kind === "arrows") {
        const along = Math.atan2(b.y - a.y, b.x - a.x), head = Math.min(4 * thickness, Math.hypot(b.x - a.x, b.y - a.y) / 2);
        const barb = (angle) => ({ x: b.x - head * Math.cos(along + angle), y: b.y - head * Math.sin(along + angle) });
        stroke(colour, thickness, barb(0.45), b, barb(-0.45));
      }
    }
    const hit = view.pointer && shapes.findLast(({ a, label }) => label && Math.hypot(a.x - view.pointer.x, a.y - view.pointer.y) < 8);
    if (hit) Object.assign(pen, { fillStyle: "#1c2430", font: "13px system-ui, sans-serif" }).fillText(hit.label, hit.a.x + 9, hit.a.y - 6);
    slider.value = frame;
    clock.value = `${time[frame].toFixed(2)} s`;
  }

  function tick(stamp) {
    if (playing && visible) {
      now += Math.min(stamp - (last ?? stamp), 100) / 1000 * speed.value;
      if (now > time.at(-1)) now = time[0];
      frame = time.findLastIndex((moment) => moment <= now);
      draw();
    }
    last = stamp;
    requestAnimationFrame(tick);
  }
  const setPlaying = (state) => {
    playing = state;
    play.textContent = playing ? "Pause" : "Play";
  };

  slider.max = time.length - 1;
  slider.oninput = () => {
    setPlaying(false);
    now = time[(frame = Number(slider.value))];
    draw();
  };
  play.onclick = () => setPlaying(!playing);
  for (const button of element.querySelectorAll("[data-view]")) {
    button.onclick = () => {
      [view.turn, view.tilt] = button.dataset.view.split(" ").map((angle) => angle * degree);
      draw();
    };
  }
  canvas.onpointermove = (event) => {
    view.pointer = { x: event.offsetX, y: event.offsetY };
    if (event.buttons) {
      view.turn -= event.movementX / 150;
      view.tilt = Math.min(Math.max(view.tilt + event.movementY / 150, -0.3), 90 * degree);
    }
    draw();
  };
  canvas.onwheel = (event) => {
    if (!event.ctrlKey) return; // The wheel alone scrolls the page.
    event.preventDefault();
    view.zoom = Math.min(Math.max(view.zoom * (event.deltaY < 0 ? 1.1 : 1 / 1.1), 0.3), 6);
    draw();
  };
  new IntersectionObserver((entries) => (visible = entries.at(-1).isIntersecting)).observe(canvas);
  new ResizeObserver(draw).observe(canvas);
  setPlaying(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  requestAnimationFrame(tick);
}
