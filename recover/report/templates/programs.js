// Two programs side by side, with the lines of the witness marked.

function showPrograms({ listings }) {
  fill(byId("programs"), listings.map(([name, first, at, marked], side) => {
    const line = (text, k) =>
      element("div", { class: marked.includes(first + k) && "at-fault", "data-line": first + k }, text || " ");
    return element(
      "div",
      {},
      element("div", { class: "pane-heading" }, element("h3", {}, `${side ? "Target" : "Source"}: ${name}`)),
      element("div", { class: "listing program" }, data.shared[at].map(line)),
    );
  }));
  for (const box of byId("programs").querySelectorAll(".program")) reveal(box, box.querySelector(".at-fault"));
}
