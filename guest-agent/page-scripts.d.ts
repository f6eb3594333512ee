// What the scripts in data/scripts keep between calls, and what TypeScript's own types lack.

declare var press:
  | { outcome: Promise<unknown>; ending: AbortController; count: number | undefined }
  | undefined;
declare var probed: boolean | undefined;
declare var paste:
  | {
      element: HTMLElement;
      before: string;
      wanted: string | undefined;
      isPlain: boolean;
      edited: () => boolean;
    }
  | undefined;
declare var drag:
  | { byPage: boolean; over?: DragEvent; refused?: boolean; dropped?: boolean }
  | undefined;

declare var scheduler: { postTask<T>(task: () => T, options: { delay: number }): Promise<T> };

interface String {
  toWellFormed(): string;
}

interface HTMLElement {
  editContext: object | null;
}
