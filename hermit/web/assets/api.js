// Calls to the fleet, with this browser's login.

// Storage belongs to one origin, port included, which a cookie does not.
const tokenKey = "hermit.token";

// An ApiError has the status 0 when the fleet gave no answer.
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  // uncertain is true if the call may have been carried out all the same.
  get uncertain() {
    return this.status === 0 || this.status >= 500;
  }
}

export const loggedIn = () => localStorage.getItem(tokenKey) !== null;

export async function login(code) {
  const { token } = await post("api/login", { code });
  localStorage.setItem(tokenKey, token);
}

export async function logout() {
  await post("api/logout");
  forgetLogin();
}

function forgetLogin() {
  localStorage.removeItem(tokenKey);
  dispatchEvent(new Event("loggedout"));
}

// request is fetch with the login. It throws an ApiError unless the call succeeds.
export async function request(path, options = {}) {
  const token = localStorage.getItem(tokenKey);
  const headers = { ...options.headers };
  if (token) headers.Authorization = `Bearer ${token}`;
  let response;
  try {
    response = await fetch(path, { ...options, headers, cache: "no-store" });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new ApiError(0, "The fleet cannot be reached.");
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  // A used link must not end the login that this browser has.
  if (response.status === 401 && path !== "api/login" && token === localStorage.getItem(tokenKey)) forgetLogin();
  throw new ApiError(response.status, body.error ?? `The fleet answered with status ${response.status}.`);
}

async function json(path, options) {
  const response = await request(path, options);
  try {
    const text = await response.text();
    return text ? JSON.parse(text) : {};
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new ApiError(0, "The fleet's answer was cut off.");
  }
}

export const get = (path, options = {}) => json(path, options);

// post sends a FormData as it is, and anything else as JSON.
export function post(path, body = {}, options = {}) {
  if (body instanceof FormData) return json(path, { ...options, method: "POST", body });
  const headers = { ...options.headers, "Content-Type": "application/json" };
  return json(path, { ...options, method: "POST", headers, body: JSON.stringify(body) });
}

export const agentPath = (name, rest = "") => `api/agents/${encodeURIComponent(name)}${rest}`;

// serverEvents yields the {type, data} of each server-sent event in a response,
// and a "ping" for each comment. EventSource cannot send a login.
export async function* serverEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  let type = "message";
  let data = [];
  for (;;) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) {
      if (line.startsWith(":")) yield { type: "ping" };
      else if (line.startsWith("event:")) type = line.slice(6).trim();
      else if (line.startsWith("data:")) data.push(line.slice(5));
      else if (line === "" && data.length > 0) {
        yield { type, data: JSON.parse(data.join("\n")) };
        type = "message";
        data = [];
      }
    }
  }
}

// download saves a file. Its type is dropped, so that it can never open as a page of this origin.
export async function download(path, name) {
  const content = await (await request(path)).blob();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
