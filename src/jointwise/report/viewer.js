// Plays what viewer.py describes, on a plain canvas. Lengths are in millimetres, and z is up.
function addViewer({ time, focus, layers, unknown }) {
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
  const reach = Math.max(distances[Math.floor(0.98 * distances.length)] ?? 1000, 50);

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
      return { x: width / 2 + across * size, y: height / 2 - rise * size, depth, size };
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
