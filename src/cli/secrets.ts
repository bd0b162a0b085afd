// Greedy, as a password may hold an unescaped @, / or space. A long one may have been cut short.
const CREDENTIALS = /(:\/\/[^:\n]{0,200}:)[^\n]*([@…])/g;
const PASSWORD_FIELD = /(password\s*=\s*)('[^']*'|[^\s&]+)/gi;

/** Hides the password of any connection string in a message, such as one that quotes a misplaced argument. */
export function withoutSecrets(message: string): string {
  return message.replace(CREDENTIALS, '$1***$2').replace(PASSWORD_FIELD, '$1***');
}
