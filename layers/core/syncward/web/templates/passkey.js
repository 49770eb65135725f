// Sends a form that is marked data-passkey only with a passkey's answer. The server words the challenge.
const bytes = text => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), c => c.charCodeAt(0));
const text = buffer =>
  btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

// By hand, since phones that are a few years old have passkeys and no parseRequestOptionsFromJSON.
async function answerTo(prompt) {
  const publicKey = prompt.get ?? prompt.create;
  publicKey.challenge = bytes(publicKey.challenge);
  for (const named of [publicKey.user ?? [], publicKey.allowCredentials ?? [], publicKey.excludeCredentials ?? []].flat()) {
    named.id = bytes(named.id);
  }
  const made = await navigator.credentials[prompt.get ? "get" : "create"]({publicKey});
  const response = {};
  for (const name of ["clientDataJSON", "attestationObject", "authenticatorData", "signature"]) {
    if (made.response[name]) response[name] = text(made.response[name]);
  }
  return JSON.stringify({id: made.id, rawId: text(made.rawId), type: made.type, response});
}

function send(form, fields) {
  const added = Object.entries(fields).map(([name, value]) =>
    Object.assign(document.createElement("input"), {type: "hidden", name, value}));
  form.append(...added);
  form.submit();
  added.forEach(input => input.remove());  // The Back button must not bring an old answer or verdict with it.
}

for (const form of document.querySelectorAll("form[data-passkey]")) {
  const help = form.querySelector(".passkey-help");
  let isAsking = false;
  if (help && !window.PublicKeyCredential) help.hidden = false;
  form.addEventListener("submit", async event => {
    const button = event.submitter;
    if (button?.formNoValidate) return;
    event.preventDefault();
    if (isAsking) return;
    isAsking = true;
    const pressed = button?.name ? {[button.name]: button.value} : {};
    try {
      const body = new URLSearchParams([...new FormData(form), ...Object.entries(pressed), ["prompt", "yes"]]);
      const reply = await fetch(location.href, {method: "POST", body});
      if (!reply.ok) return send(form, pressed);  // It is refused again, on a page that says why.
      const prompt = await reply.json();
      send(form, {...pressed, nonce: prompt.nonce, answer: await answerTo(prompt)});
    } catch {
      help.hidden = false;
      help.scrollIntoView({block: "nearest"});
    } finally {
      isAsking = false;
    }
  });
}
