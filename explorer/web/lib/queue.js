/** Runs jobs one at a time, so that a view's lesser requests leave the browser's few connections to its rows and media. */
export function createQueue() {
  /** @type {Promise<unknown>} */
  let last = Promise.resolve();
  /**
   * @template T
   * @param {() => Promise<T>} job
   */
  return (job) => {
    const done = last.then(job);
    last = done.catch(() => undefined);
    return done;
  };
}
