// Checks of how the page looks.
import assert from "node:assert/strict";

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
export function textsOfLowContrast() {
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
  return [...document.body.querySelectorAll("*")].filter(hasText).flatMap((element) => {
    const [back, fore] = [luminance(backgrounds(element)), luminance([getComputedStyle(element).color])];
    const ratio = Math.max(back / fore, fore / back);
    return ratio < 4.5 ? `${element.className || element.tagName} "${element.textContent}": ${ratio.toFixed(2)}` : [];
  });
}
