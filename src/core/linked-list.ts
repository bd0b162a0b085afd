/** A member of a `LinkedList`. It carries its own links, so joining a list allocates nothing. */
export interface Linked<Member> {
  previous: Member | undefined;
  following: Member | undefined;
}

/** A first-in, first-out list from which any member can leave in constant time. */
export class LinkedList<Member extends Linked<Member>> {
  first: Member | undefined = undefined;
  last: Member | undefined = undefined;
  size = 0;

  push(member: Member): void {
    member.previous = this.last;
    if (this.last === undefined) this.first = member;
    else this.last.following = member;
    this.last = member;
    this.size++;
  }

  /** Returns false if the member had already left. */
  remove(member: Member): boolean {
    const { previous, following } = member;
    if (previous !== undefined) previous.following = following;
    else if (this.first === member) this.first = following;
    else return false;
    if (following === undefined) this.last = previous;
    else following.previous = previous;
    member.previous = member.following = undefined;
    this.size--;
    return true;
  }
}
