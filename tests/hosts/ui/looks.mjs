// Checks of how the page looks.
import assert from "node:assert/strict";

import { requireInstalled } from "../lib/scratch.mjs";

/** In both themes, axe finds nothing serious, and every text has enough contrast. */
export async function assertAccessible({ page }) {
  // Evaluated, since the page's policy admits no script but its own.
  await page.evaluate(requireInstalled("axe-core").source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false, resultTypes: ["violations"] }));
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target).join(", ")}`), [], colorScheme);
    assert.deepEqual(await page.evaluate(textsOfLowContrast), [], colorScheme);
  }
}

/** The first element of each selector lies whole within the window and its panel, and its text is not cut. */
export async function assertInSight({ page }, ...selectors) {
  for (const selector of selectors) {
    const isInSight = await page.locator(selector).first().evaluate((element) => {
      const [box, panel] = [element, element.closest(".panel")].map((it) => it.getBoundingClientRect());
      return box.top >= Math.max(0, panel.top) && box.bottom <= Math.min(innerHeight, panel.bottom) && box.left >= 0 && box.right <= innerWidth && element.scrollWidth <= element.clientWidth;
    });
    assert(isInSight, selector);
  }
}

/** At each of the layout's widths, no panel is wider than the window, and none scrolls or is cut sideways. */
export async function assertFits({ page }) {
  for (const width of [360, 800, 1920, 1100]) {
    await page.setViewportSize({ width, height: 800 });
    const spilled = await page.evaluate(() =>
      [...document.querySelectorAll("html, .panel, .panel > header, .scroll")].filter((box) => box.scrollWidth > box.clientWidth).map((box) => `${box.tagName} in ${box.closest(".panel")?.className}`),
    );
    assert.deepEqual(spilled, [], `at ${width} px`);
  }
}

/** Runs in the page. Lists the texts below the contrast that WCAG 2 asks for at level AA. */
function textsOfLowContrast() {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => (byte <= 10 ? byte / 3294 : ((byte / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const backgrounds = (element) => (element ? [...backgrounds(element.parentElement), getComputedStyle(element).backgroundColor] : []);
  const hasText = (element) => element instanceof HTMLElement && [...element.childNodes].some((node) => node.nodeValue?.trim());
  return [...document.body.querySelectorAll("*")].filter((element) => hasText(element) && !element.matches(":disabled")).flatMap((element) => {
    const [back, fore] = [luminance(backgrounds(element)), luminance([getComputedStyle(element).color])];
    const ratio = Math.max(back / fore, fore / back);
    return ratio < 4.5 ? `${element.className || element.tagName} "${element.textContent}": ${ratio.toFixed(2)}` : [];
  });
}
