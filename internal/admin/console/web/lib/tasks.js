/**
 * Wraps a task so that starting it again aborts the run before, and a slow
 * answer cannot overwrite a newer one.
 * @param {(signal: AbortSignal) => Promise<unknown>} task
 * @param {(error: unknown) => void} onError is not told of aborted runs
 * @param {AbortSignal} [lifetime]
 */
export function latest(task, onError, lifetime) {
  let current = new AbortController();
  lifetime?.addEventListener("abort", () => current.abort());
  return async () => {
    if (lifetime?.aborted) return;
    current.abort();
    current = new AbortController();
    const { signal } = current;
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
  };
}

// Longer than the gap between keystrokes, shorter than feels like waiting.
const debounceMilliseconds = 250;

/**
 * Wraps a function so that it runs once calls to it have paused.
 * @param {() => unknown} action
 */
export function debounce(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, debounceMilliseconds);
  };
}
