// For the pages that answer a form: Copy buttons, and a history that never asks to submit anything again.

async function copy(secret) {
  getSelection().selectAllChildren(secret);
  try {
    await navigator.clipboard.writeText(secret.textContent);
    return true;
  } catch {
    // A page on plain HTTP has no clipboard of its own, but can still copy what is selected.
    return document.execCommand("copy");
  }
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const isCopied = await copy(document.getElementById(button.dataset.copy));
    for (const status of document.querySelectorAll(".copy [role=status]")) status.textContent = "";
    button.nextElementSibling.textContent = isCopied ? button.dataset.copied : button.dataset.failed;
  });
}

// A refused form takes the address of its own page, which Back and Reload can simply open.
const refused = document.querySelector("[data-address]");
if (refused) history.replaceState(null, "", refused.dataset.address);

// Someone who comes back to ask for another sign-in link means a new one, and no copy of the last.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const nonce of document.querySelectorAll("[name=once]"))
    nonce.value = crypto.getRandomValues(new BigUint64Array(3)).join("-");
});
