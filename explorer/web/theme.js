// A blocking script, so that a chosen theme is in place before the first paint.
try {
  document.documentElement.dataset.theme = localStorage.getItem("lanceql.theme") ?? "";
} catch {
  // Storage is blocked, and the system's theme applies.
}
