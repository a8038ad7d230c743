// Calls to the API, and small helpers that put text into the page as text.

export function notify(message) {
  const notice = document.getElementById("notice");
  notice.textContent = message ?? "";
  notice.hidden = !message;
}

export async function call(method, path, body, headers = {}) {
  if (body !== undefined && !(body instanceof Blob)) {
    body = JSON.stringify(body);
    headers["Content-Type"] = "application/json";
  }
  const response = await fetch(path, { method, body, headers: { "Dialin-Page": "1", ...headers } }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw new Error(answer?.error?.message ?? `The server answered ${response.status}.`);
}

// Runs `work` with `control` disabled, and shows what goes wrong.
export async function attempt(control, work) {
  const focused = document.activeElement === control;
  control.disabled = true;
  notify(null);
  try {
    await work();
  } catch (error) {
    notify(error.message);
  } finally {
    control.disabled = false;
    if (focused && document.activeElement === document.body) document.getElementById(control.id)?.focus();
  }
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
