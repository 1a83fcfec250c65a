// What any component may need to know.
import { createContext } from "preact";

/** True while the page is laid out for paper, where nothing can be scrolled or unfolded. */
export const Printing = createContext(false);
