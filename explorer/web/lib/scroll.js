/** @import { Route } from "./route.js" */
import { href, wasVisited } from "./route.js";

/** @type {Map<string, [left: number, top: number]>} By address. */
const places = new Map();

/**
 * A browser restores only the page's own scrolling. This does so for a view's rows.
 * @param {HTMLElement} scroller
 * @returns {(route: Route) => void} Call it once a route's rows are drawn.
 */
export function keepScroll(scroller) {
  /** @type {Route | undefined} */
  let shown;
  const remember = () => shown && places.set(href(shown), [scroller.scrollLeft, scroller.scrollTop]);
  scroller.addEventListener("scroll", remember, { passive: true });

  return (route) => {
    // Another page or order keeps its columns in view. New matches start at their scores.
    const areNewMatches = Boolean(route.like || route.search) && (route.like !== shown?.like || route.search !== shown?.search);
    const [left, top] = (wasVisited() && places.get(href(route))) || [areNewMatches ? 0 : scroller.scrollLeft, 0];
    shown = route;
    scroller.scrollTo(left, top);
    remember();
  };
}
