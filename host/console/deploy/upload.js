import { agentPath, credentials, Refusal } from "../gateway/api.js";

/**
 * Resolves once the agent is live. It uses XMLHttpRequest, since fetch can't report an upload's progress.
 * @param {string} name
 * @param {File} file
 * @param {(sent: number) => void} onProgress
 * @param {() => void} onSent
 * @returns {Promise<void>}
 */
export function upload(name, file, onProgress, onSent) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `${agentPath(name)}/wasm`);
    for (const [header, value] of Object.entries({ ...credentials(), "Content-Type": "application/wasm" })) {
      request.setRequestHeader(header, value);
    }
    request.upload.onprogress = (event) => onProgress(event.loaded);
    let guess = "The file may be too large for it.";
    request.upload.onload = () => {
      guess = "The agent may have gone live all the same.";
      onSent();
    };
    request.onload = () =>
      request.status < 300 ? resolve() : reject(new Refusal(request.status, request.responseText));
    request.onerror = () => reject(new Error(`The connection broke before the gateway answered. ${guess}`));
    request.send(file);
  });
}
