import "./steering.js";
import "./views.js";
import "./access.js";
import "./truth.js";
import "./slips.js";
import "./reading.js";
import "./review.js";
import "./strain.js";
