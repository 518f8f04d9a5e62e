// A night redraws the page every 24 hours; the other six allow for late input and a slow run.
const STALE_HOURS = 30;
function checkAge() {
  const hours = (Date.now() - Date.parse(document.getElementById("drawn").dateTime)) / 3600000;
  if (hours < STALE_HOURS) return;
  document.getElementById("age").textContent =
    hours < 48 ? `${Math.floor(hours)} hours` : `${Math.floor(hours / 24)} days`;
  document.getElementById("stale").hidden = false;
  if (!document.body.classList.contains("stale")) document.title = `out of date · ${document.title}`;
  document.body.classList.add("stale");
}
checkAge();
setInterval(checkAge, 60000);
