// Keeps a served page up to date, and says how old its data is.
const POLL_MS = 1000;
const POLL_AFTER_EXIT_MS = 3000;
const LONGEST_WAIT_MS = 120_000;
const PATIENCE_SECONDS = 10;
const SILENCE = "The server does not answer.";

// The age is taken on the server's clock, since the reader's may be wrong.
const server = { etag: null, aheadMs: null, trouble: null, askedAt: null };

function freshness() {
  const patience = PATIENCE_SECONDS + 2 * data.pace;
  const silent = server.askedAt !== null && Date.now() - server.askedAt > 1000 * patience;
  const trouble = server.trouble ?? (silent && SILENCE);
  if (server.aheadMs === null && !trouble) return ["plain", "Connecting"];
  const age = Math.max(0, Date.now() + server.aheadMs - data.sampled) / 1000;
  const old = `The newest sample is ${age < 120 ? `${Math.round(age)} s` : time(age)} old.`;
  if (trouble) return ["bad", "Not updating", `${old} ${trouble}`];
  if (data.exited) return ["plain", "Ended", `${old} The recording has ended.`];
  return age > patience ? ["warn", "Stale", `${old} The program may have stopped or been killed.`] : ["plain", "Live", old];
}

function showFreshness() {
  const [tone, state, explanation] = freshness();
  update(byId("freshness"), html(`span.tag.${tone}`, state), " ", explanation);
  document.body.classList.toggle("outdated", tone === "bad" || tone === "warn");
}

async function fetchNewer() {
  const response = await fetch("page.json", { headers: server.etag ? { "If-None-Match": server.etag } : {}, signal: AbortSignal.timeout(LONGEST_WAIT_MS) });
  // The header drops the fraction of its second.
  server.aheadMs = Date.parse(response.headers.get("Date")) + 500 - Date.now() || 0;
  const body = await response.text();
  server.trouble = response.ok || response.status === 304 ? null : `The server answers ${response.status}: ${body.slice(0, 300)}`;
  if (!response.ok) return null;
  const newer = JSON.parse(body);
  server.etag = response.headers.get("ETag");
  return newer;
}

async function poll() {
  try {
    server.askedAt = Date.now();
    const newer = await fetchNewer().catch(() => void (server.trouble = SILENCE));
    server.askedAt = null;
    // Another version's data may not suit these scripts.
    if (newer && newer.version !== data.version) return location.reload();
    if (newer) {
      data = newer;
      showReport();
    }
    showFreshness();
  } finally {
    setTimeout(pollWhenVisible, data.exited ? POLL_AFTER_EXIT_MS : POLL_MS);
  }
}

// A forgotten tab must not keep the server reading.
function pollWhenVisible() {
  if (document.hidden) document.addEventListener("visibilitychange", pollWhenVisible, { once: true });
  else poll();
}

document.body.prepend(html("p.faint", { id: "freshness" }));
showFreshness();
setInterval(showFreshness, 1000);
pollWhenVisible();
