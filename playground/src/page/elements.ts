export const byId = <Kind extends HTMLElement = HTMLElement>(id: string): Kind => document.getElementById(id) as Kind;

export function setText(id: string, text: string): void {
  byId(id).textContent = text;
}

/** The radio button of a group that has this value, if there is one. */
export const radio = (group: string, value: string | undefined): HTMLInputElement | undefined =>
  [...byId(group).querySelectorAll("input")].find((input) => input.value === value);

export const chosenIn = (group: string): string => byId(group).querySelector<HTMLInputElement>(":checked")!.value;
