function checkAge() {
  const notice = document.getElementById("stale");
  if (!notice.hidden || Date.now() < Date.parse(notice.querySelector("time").dateTime)) return;
  notice.hidden = false;
  document.title = `out of date · ${document.title}`;
  document.body.classList.add("stale");
}
checkAge();
setInterval(checkAge, 60000);
// A link to a night opens it.
function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let at = target; at; at = at.parentElement) if (at.tagName === "DETAILS") at.open = true;
  target?.scrollIntoView();
}
openTarget();
addEventListener("hashchange", openTarget);
