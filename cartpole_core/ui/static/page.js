// What a whole page needs: a double click is one press, a new subject starts at the top, and it has its address.
export default function ({ data }) {
  if (window.labSubject === undefined) {
    // The second click would repeat the action, or land on whatever button has taken the first one's place.
    const isSecond = ({ detail, target }) => detail === 2 && target.closest?.("[data-testid=stButton]");
    window.addEventListener("click", (click) => isSecond(click) && click.stopPropagation(), true);
    // After a restart with a new passphrase, Streamlit would only say that the connection failed.
    const isTurnedAway = () => document.querySelector("[role=dialog]")?.innerText.includes("status 401");
    setInterval(() => isTurnedAway() && location.reload(), 1000);
  } else if (window.labSubject !== data.subject) {
    document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
  }
  window.labSubject = data.subject;
  if (data.arrival && data.arrival !== window.labArrival) {
    window.labArrival = data.arrival;
    history.replaceState({}, "", location.pathname + (data.address && `?${data.address}`));
  }
}
