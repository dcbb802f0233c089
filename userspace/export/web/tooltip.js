// The one tooltip, which stays inside the window.
/* global byId */
/* exported showTooltip, hideTooltip */

const TOOLTIP_DISTANCE = 14;

function hideTooltip() {
  byId("tip").hidden = true;
}

// It goes below and to the right of the pointer, unless there is no room there.
function showTooltip(lines, {clientX, clientY}) {
  const tip = byId("tip");
  tip.textContent = lines.join("\n");
  tip.hidden = lines.length === 0;
  const placed = (pointer, size, room) => {
    const after = pointer + TOOLTIP_DISTANCE;
    return `${after + size <= room ? after : Math.max(pointer - TOOLTIP_DISTANCE - size, 0)}px`;
  };
  tip.style.left = placed(clientX, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = placed(clientY, tip.offsetHeight, document.documentElement.clientHeight);
}
